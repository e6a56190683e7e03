// `fuzz/run` compiles this into the first inputs of the target `elf`.

enum Mood { CROSS = -1, CALM };

namespace game {
struct Base { char flag; };

struct Thing : Base {
    Thing *next;
    short cells[2][3];
    unsigned low : 3, high : 7;
    union { Mood mood; float speed; };
    int step(int by);
};
}

typedef game::Thing thing_t;
thing_t things[2];
static const int limit = 9;

static inline int clamp(int value) { return value > limit ? limit : value; }

__attribute__((noinline)) int game::Thing::step(int by) {
    static int calls;
    return cells[1][2] += clamp(by + calls++);
}

int update(int by) { return things[1].step(by); }
