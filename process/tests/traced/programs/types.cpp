// Each kind of C++ type, changed at every tick.
#include <array>
#include <atomic>
#include <memory>
#include <string>

namespace game {
enum class Kind : signed char { Bat = -1, Rat = 5 };
struct Body { int x = 1; virtual ~Body() {} };
struct Health { short points = 9; bool is_alive : 1; };
class Monster : public Body, public Health {
  public:
    static int count;
    Kind kind = Kind::Bat;
    void hurt() { secret += 0.5; }
  private:
    double secret = 0;
};
int Monster::count;
template <class T> struct Pair { T first, second; };

Monster boss;
Monster &alias = boss;
Pair<unsigned char> pair;
std::array<int, 2> scores;
std::atomic<long> frames;
std::unique_ptr<Monster> pet;
std::string name = "a";
inline int shared;
namespace { volatile char16_t unnamed; }

struct World { void tick(int n); } world;
__attribute__((noinline)) void World::tick(int n) {
    Monster::count += 2, shared -= n, unnamed = unnamed - 1, frames++;
    boss.x *= -3, boss.points--, boss.is_alive = n % 2, boss.hurt();
    boss.kind = n % 2 ? Kind::Rat : Kind::Bat;
    pair.second -= 9, scores[n % 2] += n, name += "longer";
    pet = n == 3 ? nullptr : std::make_unique<Monster>(boss);
}
}

int main() {
    for (int n = 1; n < 9; n++) game::world.tick(n);
}
