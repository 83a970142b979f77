// A profile collector. A call stack that is deeper than its buffer overwrites the std::map that
// follows the buffer, and the next look-up in that map follows a sampled address as its root.
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// Keeps each step a frame of its own.
#define STEP __attribute__((noipa))

namespace profile {

struct ObjectFile {
    std::string path;
    unsigned long hits;
};

struct {
    unsigned long call_stack[8];
    std::map<std::string, ObjectFile *> objects;
} session;

bool finished;
std::mutex queue_lock;
std::condition_variable queue_ready;

STEP ObjectFile *findObjectFile(const std::string &path)
{
    auto known = session.objects.find(path);
    if (known != session.objects.end())
        return known->second;
    return session.objects[path] = new ObjectFile{path, 0};
}

STEP void attributeSamples(const std::vector<std::string> &objects)
{
    for (const auto &path : objects)
        findObjectFile(path)->hits++;
}

STEP void recordCallStack(unsigned long *buffer, int depth)
{
    for (int level = 0; level < depth; level++)
        buffer[level] = 0x10004a80 + 0x40 * level;
}

STEP void collect()
{
    std::this_thread::sleep_for(std::chrono::seconds(1));
    recordCallStack(session.call_stack, 6);
    attributeSamples({"/opt/app/lib/libmesh.so.3", "/opt/app/lib/libsolver.so.1"});
    recordCallStack(session.call_stack, 11);
    attributeSamples({"/opt/app/lib/libkernels.so.7"});
    std::lock_guard<std::mutex> hold(queue_lock);
    finished = true;
    queue_ready.notify_all();
}

STEP void sendResults()
{
    std::unique_lock<std::mutex> hold(queue_lock);
    queue_ready.wait(hold, [] { return finished; });
}

} // namespace profile

int main()
{
    std::thread first(profile::sendResults), second(profile::sendResults);
    std::thread(profile::collect).join();
    first.join();
    second.join();
}
