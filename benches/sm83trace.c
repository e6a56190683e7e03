/* Prints the Gameboy Doctor log of one of Blargg's 32 KB CPU test ROMs, as input for benchmarks.
 *
 *     cc -O2 -o sm83trace benches/sm83trace.c
 *     ./sm83trace ROM [STEPS] > rom.log
 *
 * Without STEPS it stops at the first jump to itself after the ROM has reported its verdict.
 * This is a bare SM83: no interrupts, timers or banks, and LY always reads 0x90, as Doctor asks.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which opcodes number them. F takes the place that means "the byte at HL". */
enum { B, C, D, E, H, L, F, A, AT_HL = F };
enum { BC, DE, HL, SP_OR_AF };
enum { ZERO = 0x80, SUBTRACT = 0x40, HALF_CARRY = 0x20, CARRY = 0x10 };
enum { ADD, ADC, SUB, SBC, AND, XOR, OR, CP };
enum { RLC, RRC, RL, RR, SLA, SRA, SWAP, SRL };
enum { ROM_BYTES = 0x8000, IO_PAGE = 0xFF00, SERIAL_DATA = 0xFF01, SERIAL_CONTROL = 0xFF02, LY = 0xFF44 };
enum { HALT = 0x76, DEFAULT_STEPS = 20000000 };

static uint8_t memory[0x10000];
static uint8_t reg[8] = {[C] = 0x13, [E] = 0xD8, [H] = 0x01, [L] = 0x4D, [F] = 0xB0, [A] = 0x01};
static uint16_t sp = 0xFFFE, pc = 0x0100;
static char serial[4096];
static size_t serial_length;

static uint8_t load(uint16_t address) { return address == LY ? 0x90 : memory[address]; }

static void store(uint16_t address, uint8_t value) {
    if (address < ROM_BYTES) return;
    memory[address] = value;
    if (address == SERIAL_CONTROL && value == 0x81 && serial_length < sizeof serial - 1)
        serial[serial_length++] = (char)memory[SERIAL_DATA];
}

static uint8_t fetch(void) { return load(pc++); }

static uint16_t fetch_word(void) {
    uint8_t low = fetch();
    return low | fetch() << 8;
}

static void push(uint16_t value) {
    store(--sp, value >> 8);
    store(--sp, value & 0xFF);
}

static uint16_t pop(void) {
    uint8_t low = load(sp++);
    return low | load(sp++) << 8;
}

static uint16_t pair(int index) { return index == SP_OR_AF ? sp : reg[2 * index] << 8 | reg[2 * index + 1]; }

static void set_pair(int index, uint16_t value) {
    if (index == SP_OR_AF) {
        sp = value;
    } else {
        reg[2 * index] = value >> 8;
        reg[2 * index + 1] = value & 0xFF;
    }
}

static uint8_t operand(int index) { return index == AT_HL ? load(pair(HL)) : reg[index]; }

static void set_operand(int index, uint8_t value) {
    if (index == AT_HL) store(pair(HL), value);
    else reg[index] = value;
}

static bool flag(int mask) { return reg[F] & mask; }

static void set_flags(bool zero, bool subtract, bool half_carry, bool carry) {
    reg[F] = zero * ZERO | subtract * SUBTRACT | half_carry * HALF_CARRY | carry * CARRY;
}

/* NZ, Z, NC or C. */
static bool holds(int condition) { return flag(condition < 2 ? ZERO : CARRY) == (condition & 1); }

static void arithmetic(int operation, uint8_t value) {
    int carry = (operation == ADC || operation == SBC) && flag(CARRY), result;
    if (operation == ADD || operation == ADC) {
        result = reg[A] + value + carry;
        set_flags(!(uint8_t)result, false, (reg[A] & 15) + (value & 15) + carry > 15, result > 0xFF);
    } else if (operation == SUB || operation == SBC || operation == CP) {
        result = reg[A] - value - carry;
        set_flags(!(uint8_t)result, true, (reg[A] & 15) - (value & 15) - carry < 0, result < 0);
    } else {
        result = operation == AND ? reg[A] & value : operation == XOR ? reg[A] ^ value : reg[A] | value;
        set_flags(!result, false, operation == AND, false);
    }
    if (operation != CP) reg[A] = (uint8_t)result;
}

static uint8_t shift(int operation, uint8_t value) {
    uint8_t result;
    switch (operation) {
    case RLC: result = value << 1 | value >> 7; break;
    case RRC: result = value >> 1 | value << 7; break;
    case RL: result = value << 1 | flag(CARRY); break;
    case RR: result = value >> 1 | flag(CARRY) << 7; break;
    case SLA: result = value << 1; break;
    case SRA: result = value >> 1 | (value & 0x80); break;
    case SWAP: result = value << 4 | value >> 4; break;
    default: result = value >> 1;
    }
    bool carry = operation != SWAP && (operation & 1 ? value & 1 : value >> 7);
    set_flags(!result, false, false, carry);
    return result;
}

static void decimal_adjust(void) {
    bool carry = flag(CARRY);
    if (flag(SUBTRACT)) {
        if (carry) reg[A] -= 0x60;
        if (flag(HALF_CARRY)) reg[A] -= 6;
    } else {
        carry = carry || reg[A] > 0x99;
        if (carry) reg[A] += 0x60;
        if (flag(HALF_CARRY) || (reg[A] & 15) > 9) reg[A] += 6;
    }
    set_flags(!reg[A], flag(SUBTRACT), false, carry);
}

static uint16_t sp_plus_offset(void) {
    uint8_t offset = fetch();
    set_flags(false, false, (sp & 15) + (offset & 15) > 15, (sp & 0xFF) + offset > 0xFF);
    return sp + (int8_t)offset;
}

/* An opcode has the bits GGRRRCCC: a group, a row and a column. This is group 0. */
static void execute_low(int row, int column) {
    int index = row >> 1;
    bool is_odd = row & 1;
    switch (column) {
    case 0:
        if (row == 1) { /* LD (nn),SP */
            uint16_t address = fetch_word();
            store(address, sp & 0xFF);
            store(address + 1, sp >> 8);
        } else if (row == 2) { /* STOP */
            pc++;
        } else if (row >= 3) { /* JR */
            int8_t offset = (int8_t)fetch();
            if (row == 3 || holds(row - 4)) pc += offset;
        }
        break;
    case 1:
        if (is_odd) { /* ADD HL,rr */
            int sum = pair(HL) + pair(index);
            set_flags(flag(ZERO), false, (pair(HL) & 0xFFF) + (pair(index) & 0xFFF) > 0xFFF, sum > 0xFFFF);
            set_pair(HL, (uint16_t)sum);
        } else {
            set_pair(index, fetch_word());
        }
        break;
    case 2: { /* A to or from (BC), (DE), (HL+) or (HL-) */
        uint16_t address = pair(index < HL ? index : HL);
        if (is_odd) reg[A] = load(address);
        else store(address, reg[A]);
        if (index >= HL) set_pair(HL, address + (index == HL ? 1 : -1));
        break;
    }
    case 3: set_pair(index, pair(index) + (is_odd ? -1 : 1)); break;
    case 4:
    case 5: { /* INC, DEC */
        bool is_down = column == 5;
        uint8_t value = operand(row) + (is_down ? -1 : 1);
        set_operand(row, value);
        set_flags(!value, is_down, (value & 15) == (is_down ? 15 : 0), flag(CARRY));
        break;
    }
    case 6: set_operand(row, fetch()); break;
    default:
        if (row < 4) {
            reg[A] = shift(row, reg[A]);
            reg[F] &= CARRY;
        } else if (row == 4) {
            decimal_adjust();
        } else if (row == 5) { /* CPL */
            reg[A] = ~reg[A];
            reg[F] |= SUBTRACT | HALF_CARRY;
        } else { /* SCF, CCF */
            set_flags(flag(ZERO), false, false, row == 6 || !flag(CARRY));
        }
    }
}

static void execute_prefixed(uint8_t opcode) {
    int row = opcode >> 3 & 7, column = opcode & 7;
    uint8_t value = operand(column);
    switch (opcode >> 6) {
    case 0: set_operand(column, shift(row, value)); break;
    case 1: set_flags(!(value >> row & 1), false, true, flag(CARRY)); break;
    case 2: set_operand(column, value & ~(1 << row)); break;
    default: set_operand(column, value | 1 << row);
    }
}

static void call(uint16_t target) {
    push(pc);
    pc = target;
}

/* Group 3. */
static void execute_high(int row, int column) {
    int index = row >> 1;
    bool is_odd = row & 1;
    uint16_t word;
    switch (column) {
    case 0:
        if (row < 4) pc = holds(row) ? pop() : pc;
        else if (row == 4) store(IO_PAGE + fetch(), reg[A]);
        else if (row == 5) sp = sp_plus_offset();
        else if (row == 6) reg[A] = load(IO_PAGE + fetch());
        else set_pair(HL, sp_plus_offset());
        break;
    case 1:
        if (!is_odd && index == SP_OR_AF) {
            word = pop();
            reg[A] = word >> 8;
            reg[F] = word & 0xF0;
        } else if (!is_odd) set_pair(index, pop());
        else if (index < HL) pc = pop(); /* RET, RETI */
        else if (index == HL) pc = pair(HL);
        else sp = pair(HL);
        break;
    case 2:
        word = row < 4 || is_odd ? fetch_word() : IO_PAGE + reg[C];
        if (row < 4) pc = holds(row) ? word : pc;
        else if (row < 6) store(word, reg[A]);
        else reg[A] = load(word);
        break;
    case 3:
        if (row == 0) pc = fetch_word();
        else if (row == 1) execute_prefixed(fetch());
        break;
    case 4:
        word = fetch_word();
        if (holds(row)) call(word);
        break;
    case 5:
        if (is_odd) call(fetch_word());
        else push(index == SP_OR_AF ? reg[A] << 8 | reg[F] : pair(index));
        break;
    case 6: arithmetic(row, fetch()); break;
    default: call(8 * row);
    }
}

static void execute(uint8_t opcode) {
    int row = opcode >> 3 & 7, column = opcode & 7;
    switch (opcode >> 6) {
    case 0: execute_low(row, column); break;
    case 1: if (opcode != HALT) set_operand(row, operand(column)); break;
    case 2: arithmetic(row, operand(column)); break;
    default: execute_high(row, column);
    }
}

int main(int argument_count, char **arguments) {
    if (argument_count < 2 || argument_count > 3) {
        fputs("usage: sm83trace ROM [STEPS]\n", stderr);
        return 2;
    }
    FILE *rom = fopen(arguments[1], "rb");
    if (!rom || fread(memory, 1, ROM_BYTES, rom) != ROM_BYTES) {
        fprintf(stderr, "sm83trace: %s: no readable ROM of 32 KB\n", arguments[1]);
        return 2;
    }
    fclose(rom);
    bool stops_at_verdict = argument_count == 2;
    long steps = stops_at_verdict ? DEFAULT_STEPS : atol(arguments[2]);
    for (long step = 0; step < steps; step++) {
        printf("A:%02X F:%02X B:%02X C:%02X D:%02X E:%02X H:%02X L:%02X SP:%04X PC:%04X "
               "PCMEM:%02X,%02X,%02X,%02X\n",
               reg[A], reg[F], reg[B], reg[C], reg[D], reg[E], reg[H], reg[L], sp, pc,
               load(pc), load(pc + 1), load(pc + 2), load(pc + 3));
        uint16_t start = pc;
        execute(fetch());
        if (stops_at_verdict && pc == start && (strstr(serial, "Passed") || strstr(serial, "Failed"))) break;
    }
    fprintf(stderr, "serial: %s\n", serial);
    return 0;
}
