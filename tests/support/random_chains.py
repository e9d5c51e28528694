"""Seeded programs that hand a callback through a random chain of casts, copies, queues, unions and
out-parameters before they call it.

Every place on the way starts with a harmless default, and all the deep callbacks are also called
somewhere else, so an analysis that loses one on the way is not saved by a last resort.
"""

import random

from tests.support.running_firmware import build_program

COMMON = """
#include <stdarg.h>
typedef void (*callback)(int);
typedef __UINTPTR_TYPE__ word;
typedef __SIZE_TYPE__ size_t;
void *memcpy(void *, const void *, size_t);
void idle(int), put(const void *, size_t), get(void *, size_t), copy_bytes(void *, const void *, size_t), copy_back(void *, const void *, size_t), copy_words(void *, const void *, size_t);
void *allocate(size_t), *hide(void *);
#define OWNER(at, type, member) ((type *)((char *)(at) - __builtin_offsetof(type, member)))
"""
LIBRARY = """
static unsigned char ring[64]; static unsigned head, tail;
static __attribute__((aligned(8))) char heap[1024]; static size_t used;
KEEP void idle(int x) { sink = x; }
KEEP void put(const void *from, size_t n) { const unsigned char *b = from; while (n--) ring[head++ & 63] = *b++; }
KEEP void get(void *to, size_t n) { unsigned char *b = to; while (n--) *b++ = ring[tail++ & 63]; }
KEEP void copy_bytes(void *to, const void *from, size_t n) { for (size_t i = 0; i < n; i++) ((volatile char *)to)[i] = ((const char *)from)[i]; }
KEEP void copy_back(void *to, const void *from, size_t n) { volatile char *t = (char *)to + n; const char *f = (const char *)from + n; while (n--) *--t = *--f; }
KEEP void copy_words(void *to, const void *from, size_t n) { volatile word *t = to; const word *f = from; for (; n >= 4; n -= 4) *t++ = *f++; }
KEEP void *allocate(size_t n) { void *block = heap + used; used += n + 7 & ~7; return block; }
KEEP void *hide(void *pointer) { return (void *)((word)pointer ^ zero); }
"""
# Each link has definitions, and statements that take the callback `in` and leave it in `out`.
# `@` makes its names its own, PAD is some members, REF may hide a pointer, and COPY is a copier.
LINKS = {
    "member": ("struct @s { PAD callback run; } @v = {.run = idle}; KEEP void @set(struct @s *s, callback c) { s->run = c; } KEEP callback @get(struct @s *s) { return s->run; }", "@set(REF(&@v), in); out = @get(REF(&@v));"),
    "member's address": ("struct @s { PAD callback run; } @v = {.run = idle}; KEEP void @set(callback *slot, callback c) { *slot = c; } KEEP callback @get(struct @s *s) { return s->run; }", "@set(REF(&@v.run), in); out = @get(REF(&@v));"),
    "device": ("struct @s { PAD callback run; } @v = {.run = idle}; struct @d { void *data; } @dev = {&@v}; KEEP void @set(struct @d *d, callback c) { ((struct @s *)d->data)->run = c; }", "@set(REF(&@dev), in); out = ((volatile struct @s *)&@v)->run;"),
    "void pointer": ("struct @s { PAD void *data; } @v = {.data = idle}; KEEP void @set(struct @s *s, void *c) { s->data = c; } KEEP void *@get(struct @s *s) { return s->data; }", "@set(REF(&@v), in); out = @get(REF(&@v));"),
    "integer": ("volatile int @v; KEEP void @set(int c) { @v = c; }", "@set((int)in); out = (callback)@v;"),
    "other pointer": ("const char *volatile @v = \"a\"; KEEP void @set(const char *c) { @v = c; }", "@set((const char *)in); out = (callback)@v;"),
    "other signature": ("struct @s { PAD int (*run)(char *, long); } @v; KEEP void @set(struct @s *s, int (*c)(char *, long)) { s->run = c; } KEEP callback @get(struct @s *s) { return (callback)s->run; }", "@set(REF(&@v), (int (*)(char *, long))in); out = @get(REF(&@v));"),
    "union": ("union @u { callback run; word number; void *data; } @v = {idle}; KEEP void @set(union @u *u, word c) { u->number = c; } KEEP callback @get(union @u *u) { return u->run; }", "@set(REF(&@v), (word)in); out = @get(REF(&@v));"),
    "bytes of a union": ("union @u { callback run; unsigned char b[4]; };", "union @u a = {in}, b = {idle}; for (int i = zero; i < 4; i++) b.b[i] = a.b[i]; out = b.run;"),
    "out-parameter": ("KEEP void @find(callback c, callback *found) { *found = c; }", "callback found = zero ? 0 : idle; @find(in, REF(&found)); out = found;"),
    "copy": ("struct @a { PAD callback run; }; struct @b { PAD callback other; } @v = {.other = idle};", "struct @a a = {.run = in}; COPY(REF(&@v), REF(&a), sizeof a + zero); out = ((volatile struct @b *)&@v)->other;"),
    "assignment": ("struct @s { PAD callback run; long more[3]; } @v = {.run = idle}; KEEP void @set(struct @s *to, const struct @s *from) { *to = *from; }", "struct @s a = {.run = in}; @set(REF(&@v), REF(&a)); out = ((volatile struct @s *)&@v)->run;"),
    "queue": ("struct @a { PAD callback run; int more; }; struct @b { PAD callback done; int more; };", "struct @a a = {.run = in}; struct @b b = {.done = idle}; put(REF(&a), sizeof a); get(REF(&b), sizeof b); out = b.done;"),
    "message": ("struct @s { PAD callback run; } @v = {.run = idle};", "struct @s a = {.run = in}; put(REF(&a), sizeof a); get(REF(&@v), sizeof a); out = ((volatile struct @s *)&@v)->run;"),
    "derived": ("struct @b { void *next; callback (*give)(struct @b *); }; struct @d { void *next; callback (*give)(struct @d *); callback kept; }; static callback @plain(struct @b *b) { return idle; } static callback @own(struct @d *d) { return d->kept; } KEEP callback @ask(struct @b *b) { return b->give(b); }", "struct @b *b = allocate(sizeof *b); struct @d *d = allocate(sizeof *d); b->give = @plain; d->give = @own; d->kept = in; @ask(REF(b)); out = @ask(REF(d));"),
    "packed": ("struct __attribute__((packed)) @s { char tag; callback run; } @v = {1, idle}; KEEP void @set(struct @s *s, callback c) { s->run = c; } KEEP callback @get(struct @s *s) { return s->run; }", "@set(REF(&@v), in); out = @get(REF(&@v));"),
    "shifts": ("volatile unsigned char @v[4];", "for (int i = 0; i < 4; i++) @v[i] = (word)in >> 8 * i; out = (callback)(@v[0] | @v[1] << 8 | @v[2] << 16 | (word)@v[3] << 24);"),
    "key": ("volatile word @v;", "@v = (word)in ^ 0x5A5A5A5A; out = (callback)(@v ^ 0x5A5A5A5A);"),
    "variadic": ("KEEP callback @pick(int n, ...) { va_list list; va_start(list, n); callback c = 0; while (n--) c = va_arg(list, callback); va_end(list); return c; }", "out = zero ? @pick(1, idle) : @pick(NTH);"),
    "many arguments": ("KEEP callback @pick(int a, int b, int c, int d, int e, int f, int g, int h, callback i, callback j) { return a + b + c + d + e + f + g + h ? i : j; }", "out = @pick(zero, 0, 0, 0, 0, 0, 0, zero, idle, in);"),
    "by value": ("struct @s { PAD callback run; }; KEEP struct @s @make(callback c) { struct @s s = {.run = c}; return s; } KEEP callback @take(struct @s s) { return s.run; }", "out = @take(@make(in));"),
    "pair": ("KEEP unsigned long long @make(callback c) { return (unsigned long long)(word)c << 32 | zero; }", "out = (callback)(word)(@make(in) >> 32);"),
    "array": ("struct @s { int count[3]; callback slots[4]; PAD } @v = {.slots = {idle, idle}}; KEEP void @set(struct @s *s, int i, callback c) { s->slots[i - 1] = c; }", "@set(REF(&@v), 2 + zero, in); out = ((volatile struct @s *)&@v)->slots[1];"),
    "list": ("struct @n { struct @n *next; }; struct @s { PAD callback run; struct @n node; } @first = {.run = idle}; struct @n *volatile @head = &@first.node; KEEP void @add(struct @n *n) { n->next = @head; @head = n; } KEEP callback @get(void) { return OWNER(@head, struct @s, node)->run; }", "struct @s s = {.run = in}; @add(REF(&s.node)); out = @get();"),
    "prefix": ("struct @a { PAD callback run; } @v = {.run = idle}; struct @b { PAD callback run; int more; } @w; KEEP callback @get(struct @a *a) { return a->run; }", "@w.run = in; out = @get(REF(zero ? (void *)&@v : &@w));"),
    "heap": ("struct @s { PAD callback run; }; KEEP callback @get(struct @s *s) { return s->run; }", "struct @s *s = allocate(sizeof *s); s->run = in; out = @get(REF(s));"),
    "getter": ("static callback @v = idle; static KEEP void @keep(callback c) { @v = c; } static KEEP callback @give(void) { return @v; } struct @s { void (*keep)(callback); callback (*give)(void); } @ops = {@keep, @give};", "volatile struct @s *ops = REF(&@ops); ops->keep(in); out = ops->give();"),
}  # fmt: skip
TOOLCHAINS = [("m3", False), ("m3", True), ("m0", False), ("m0", True), ("m4f", False), ("rv32", False), ("rv32", True)]  # fmt: skip
THREADS = ["t0", "t1", "t2"]


def _link(rng, name, kind):
    definitions, statements = LINKS[kind]
    text = f"{definitions}\nKEEP callback @link(callback in) {{ callback out; {statements} return out; }}"
    count = rng.randrange(1, 11)
    members = rng.sample(["int id;", "char name[6];", "void *user;", "short flags[2];"], rng.randrange(3))  # fmt: skip
    for word, choice in {
        "PAD": " ".join(members),
        "COPY": rng.choice(["memcpy", "copy_bytes", "copy_back", "copy_words"]),
        "NTH": f"{count}, {'idle, ' * (count - 1)}in",
        "@": name,
    }.items():
        text = text.replace(word, choice)
    while "REF(" in text:
        text = text.replace("REF(", rng.choice(["(void *)(", "(void *)(", "hide("]), 1)
    return text


def random_chains(seed):
    """The sources by name. Each thread has its own chain, and its own deep callback."""
    rng, sources = random.Random(seed), {"library.c": COMMON + LIBRARY}
    for number, thread in enumerate(THREADS):
        kinds = rng.choices(list(LINKS), k=rng.randrange(1, 5))
        links = [_link(rng, f"{thread}_{n}_", kind) for n, kind in enumerate(kinds)]
        handed = "".join(f"c = {thread}_{n}_link(c); " for n in range(len(kinds)))
        sources[f"{thread}.c"] = (
            f"/* {', '.join(kinds)} */{COMMON}" + "\n".join(links) + "\n"
            f"KEEP void {thread}_deep(int x) {{ FRAME({600 + 200 * number}); sink = x; bottom(); DONE(); }}\n"
            f"callback volatile {thread}_elsewhere = {thread}_deep;\n"
            f"__attribute__((constructor)) void {thread}_other(void) {{ if (zero) {thread}_elsewhere(0); }}\n"
            f"void {thread}(void) {{ FRAME(16); callback c = {thread}_deep; {handed} c(1); DONE(); }}\n"
        )
    return sources


def build_chains(folder, seed):
    """With a compiler, a processor and options that the seed picks too."""
    rng = random.Random(-seed)
    target, clang = TOOLCHAINS[seed % len(TOOLCHAINS)]
    flags = [rng.choice(["-O0", "-O1", "-Os", "-Os", "-O2", "-O3"]), "-fno-strict-aliasing", "-w"]
    flags += ["-g0"] * (seed // len(TOOLCHAINS) % 2) + ["-mno-relax"] * (clang and target == "rv32")
    flags += ["-fno-data-sections"] * (rng.random() < 0.25)
    return build_program(folder, random_chains(seed), THREADS, target, clang=clang, flags=flags)
