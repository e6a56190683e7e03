/* Each kind of C type, changed at every tick. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum mood { CROSS = -2, CALM, GLAD = 70000 };
typedef struct point { int16_t x, y; } point;
struct thing {
    point at;
    struct thing *next;
    unsigned low : 3;
    int middle : 7;
    unsigned long long wide : 41;
    enum mood mood;
    union { uint32_t word; uint8_t bytes[4]; };
    float speeds[2];
};
struct __attribute__((packed)) tight { char first; int64_t unaligned; unsigned a : 5, b : 30; };

int8_t small = -1;
uint8_t byte;
char letter = 'a';
uint16_t half;
int64_t large;
uint64_t huge = UINT64_MAX;
bool flag;
float single = 0.1f;
double precise = -0.0;
long double extended = 1.5L;
_Atomic int atomic;
const volatile int fixed = 12;
static volatile int hidden;
int grid[2][3], chosen;
struct thing things[2], *hero, *wild = (struct thing *)8, *party[2];
struct tight tight;
int *heap;
const char *title = "one";

__attribute__((noinline)) void tick(int n) {
    static volatile int calls;
    calls++, hidden -= 3, atomic += 2;
    small -= 50, byte += 100, letter += 40, half -= 7, large -= 1LL << 40, huge -= n;
    flag = !flag, single *= 3, precise += 1.0 / 3, extended *= -2.5L;
    grid[n % 2][n % 3] = n * 11, chosen = n % 2;
    struct thing *it = &things[n % 2];
    it->at.x -= 300, it->at.y += n, it->low += 3, it->middle -= 21, it->wide -= 5;
    it->mood = n % 3 ? GLAD : CROSS, it->word += 0x01020304, it->speeds[1] += 0.7f;
    hero = n == 3 ? NULL : it, it->next = &things[0], party[1] = it;
    tight.unaligned -= 99, tight.a += 9, tight.b -= 1;
    heap = realloc(heap, 4096 * n), heap[2] = -n;
    title = n % 2 ? "two" : "three";
}

int main(void) {
    for (int n = 1; n < 9; n++) tick(n);
}
