/* The logic of RAIN.COM, remade in C.    cc -g remake.c -o remake
 *
 * It reads a line for each pass of its main loop, which names the keys that are held.
 * It has one bug, which docs/realtime.md follows to its line.
 */

#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { DROPS = 3, BUCKET_WIDTH = 40, BUCKET_Y = 184 };

struct drop {
    int x;
    int y;
    int speed;
};

static uint16_t seed = 1;
static int score = 0;
static int bucket = 140;
static int lives = 9;
static struct drop drops[DROPS];

static int random_below(int limit) {
    seed = seed * 25173 + 13849;
    return (seed >> 8) % limit;
}

static void new_drop(struct drop *drop) {
    drop->x = 80 + 4 * random_below(40);
    drop->y = 0;
    drop->speed = 1 + random_below(3);
}

static void move_bucket(const char *keys) {
    if (strstr(keys, "left") && bucket > 0) {
        bucket -= 4;
    }
    if (strstr(keys, "right") && bucket < 320 - BUCKET_WIDTH) {
        bucket += 4;
    }
}

static void move_drop(struct drop *drop) {
    drop->y += drop->speed;
    if (drop->y < BUCKET_Y) {
        return;
    }
    int offset = drop->x - bucket;
    if (offset >= 0 && offset < BUCKET_WIDTH) {
        score += 10;
    } else {
        lives -= 1;
    }
    new_drop(drop);
}

static void play_tick(void) {
    char keys[256];
    if (!fgets(keys, sizeof keys, stdin)) {
        keys[0] = '\0';
    }
    move_bucket(keys);
    for (int index = 0; index < DROPS; index++) {
        move_drop(&drops[index]);
    }
}

int main(void) {
    for (int index = 0; index < DROPS; index++) {
        new_drop(&drops[index]);
    }
    do {
        play_tick();
    } while (lives > 0);
    return 0;
}
