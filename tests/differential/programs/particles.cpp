// Fails in a second thread, below templates and lambdas: by a null pointer, or by an exception.
#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

namespace md {
struct Escaped : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <class Real> struct Particle {
    Real *position = nullptr;
    Real height() const { return position[2]; }
};

namespace {
__attribute__((noinline)) void order_by_height(std::vector<Particle<double>> &particles, bool throws) {
    if (throws)
        throw Escaped("left the box");
    std::sort(particles.begin(), particles.end(),
              [](const auto &left, const auto &right) { return left.height() < right.height(); });
}
} // namespace
} // namespace md

int main(int count, char **arguments) {
    std::vector<md::Particle<double>> particles(count + 3);
    std::atomic<bool> started{false};
    std::thread sorter([&] {
        while (!started)
            usleep(1000);
        md::order_by_height(particles, std::string(arguments[1]) == "throw");
    });
    started = true;
    sorter.join();
}
