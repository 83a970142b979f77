// Each argument ends in another kind of fault.
#include <map>
#include <memory>
#include <string>
#include <vector>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

struct Material {
    long id = 0;
    double density = 1;
    std::map<int, double> table;
    APART double at(int key) const { return table.count(key) ? 2 : density; }
};

struct Zone {
    std::string name = "core";
    std::unique_ptr<Material> owned;
    std::shared_ptr<Material> shared;
    Material *plain = nullptr;
    std::vector<double> cells = std::vector<double>(24), unsized;
    std::vector<Material *> layers = std::vector<Material *>(4);
    APART double mass() const { return owned->density * cells.size(); }
};

APART double shared_density(const Zone &zone) { return zone.shared->density; }
APART double look_up(const Zone &zone, int key) { return zone.plain->at(key) + 1; }
APART double cell(const Zone &zone, int index) { return zone.cells[index]; }
APART void fill(Zone &zone, int index) { zone.unsized[index] = 1; }
APART double layer(const Zone &zone, int index) { return zone.layers[index]->density; }
APART double density_of(const Material &material) { return material.density; }

int main(int argc, char **argv) {
    Zone zone;
    std::string mode = argv[1];
    if (mode == "unique") return zone.mass();
    if (mode == "shared") return shared_density(zone);
    if (mode == "this") return look_up(zone, argc);
    if (mode == "vector") return cell(zone, 250000000 * argc);
    if (mode == "element") return layer(zone, argc);
    if (mode == "reference") return density_of(*zone.plain);
    fill(zone, argc);
}
