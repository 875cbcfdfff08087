"""The C text of one program, and the pieces that all its parts are made of.

A thread says what it is about to wait for, and its last word is the truth about it.
"""

from dataclasses import dataclass

KINDS = ("lock", "nest_lock", "critical", "mutex", "rwlock")
TYPES = {
    "lock": "omp_lock_t",
    "nest_lock": "omp_nest_lock_t",
    "mutex": "pthread_mutex_t",
    "rwlock": "pthread_rwlock_t",
}
ROUTINES = {
    "lock": ("omp_init_lock(&{})", "omp_set_lock", "omp_unset_lock"),
    "nest_lock": ("omp_init_nest_lock(&{})", "omp_set_nest_lock", "omp_unset_nest_lock"),
    "mutex": ("pthread_mutex_init(&{}, NULL)", "pthread_mutex_lock", "pthread_mutex_unlock"),
    "rwlock": ("pthread_rwlock_init(&{}, NULL)", "pthread_rwlock_wrlock", "pthread_rwlock_unlock"),
}
# Waits that no known thread can end: the type of the object, its set-up, and the wait.
SIGNALS = {
    "semaphore": ("sem_t", "sem_init(&{0}, 0, 0);", "sem_wait(&{0});"),
    "pthread_barrier": (
        "pthread_barrier_t",
        "pthread_barrier_init(&{0}, NULL, 2);",
        "pthread_barrier_wait(&{0});",
    ),
    "condition": (
        "pthread_cond_t",
        "pthread_cond_init(&{0}, NULL);",
        "{{static pthread_mutex_t own; pthread_mutex_lock(&own); pthread_cond_wait(&{0}, &own);}}",
    ),
    "spin": ("volatile int", "", "while (!{0}) continue;"),
}
# It is part of CPython's stable ABI, and so needs no header.
PYTHON_DECLARATIONS = """void Py_InitializeEx(int), *PyEval_SaveThread(void);
void PyGILState_Release(int);
int PyGILState_Ensure(void), PyRun_SimpleString(const char *);
"""
# With the usual interval, a look could catch a waiter for the GIL between two of its waits.
PYTHON_SET_UP = """Py_InitializeEx(0);
PyRun_SimpleString("import sys; sys.setswitchinterval(100)");
PyEval_SaveThread();
"""
TOUCH = "post(&touched);\n"
ALLOW_NESTING = "omp_set_max_active_levels(8);\n"


@dataclass(frozen=True)
class Resource:
    """Anything that one thread holds at a time."""

    kind: str
    name: str

    def around(self, code):
        if self.kind == "critical":
            return directive(f"critical({self.name})", code)
        if self.kind == "gil":
            return f"{{\nint state = PyGILState_Ensure();\n{code}PyGILState_Release(state);\n}}\n"
        _, take, release = ROUTINES[self.kind]
        return f"{take}(&{self.name});\n{code}{release}(&{self.name});\n"


def directive(words, code=None):
    return f"#pragma omp {words}\n" + ("" if code is None else f"{{\n{code}}}\n")


def say(**members):
    text = ",".join(f'\\"{key}\\":\\"{value}\\"' for key, value in members.items())
    return f'say("{text}");\n'


class Source:
    def __init__(self, chance, build):
        self.chance, self.build = chance, build
        # What the program needs in its environment.
        self.variables = {}
        self.needs_one_team = False
        self._declarations, self._set_up = [], []
        self._name_count = self._arrival_count = 0

    def new_name(self, stem):
        self._name_count += 1
        return f"{stem}_{self._name_count}"

    def counter(self):
        name = self.new_name("counter")
        self._declarations.append(f"static int {name};\n")
        return name

    def resource(self, kinds=KINDS):
        kind = self.chance.choice(kinds)
        name = self.new_name(f"the_{kind}")
        if kind in TYPES:
            self._declarations.append(f"static {TYPES[kind]} {name};\n")
            self._set_up.append(ROUTINES[kind][0].format(name) + ";\n")
        return Resource(kind, name)

    def gil(self):
        """The program embeds Python. It has only one such resource."""
        self._declarations.append(PYTHON_DECLARATIONS)
        self._set_up.append(PYTHON_SET_UP)
        return Resource("gil", "the_gil")

    def function(self, code):
        """Moves code into a function, which the compiler may be free to inline."""
        name = self.new_name("step")
        attribute = self.chance.choice(["", "__attribute__((noinline)) "])
        self._declarations.append(f"{attribute}static void {name}(void)\n{{\n{code}}}\n")
        return f"{name}();\n"

    def sometimes_function(self, code):
        return self.function(code) if self.chance.random() < 0.5 else code

    def helper_thread(self, code):
        """Returns the code that starts it, and the code that joins it."""
        name = self.new_name("helper")
        self._declarations.append(
            f"static pthread_t {name}_id;\n"
            f"static void *{name}(void *unused)\n{{\n{ALLOW_NESTING}{code}return unused;\n}}\n"
        )
        start = f"pthread_create(&{name}_id, NULL, {name}, NULL);\n"
        return start, f"pthread_join({name}_id, NULL);\n"

    def team(self, roles):
        """A region in which each thread runs its own code."""
        cases = "".join(
            f"case {number}: {{\n{self.sometimes_function(code)}break;\n}}\n"
            for number, code in enumerate(roles)
        )
        body = f"switch (omp_get_thread_num()) {{\n{cases}}}\n"
        return directive(f"parallel num_threads({len(roles)})", body)

    def arrives(self, threads=1, code="arrive();\n"):
        """The program is ready once every thread has come to such a place."""
        self._arrival_count += threads
        return code

    def waits(self, kind, threads=1, **members):
        return say(role=self.new_name("role"), waits=kind, **members) + self.arrives(threads)

    def sleeps(self):
        return say(role=self.new_name("role"), waits="nothing") + self.arrives(code="park();\n")

    def holding(self, resource, code):
        return resource.around(say(holds=resource.name) + code)

    def wants(self, resource):
        return self.waits(resource.kind, name=resource.name) + resource.around(TOUCH)

    def meeting(self, threads):
        """Returns a kind of wait, and code that holds each caller until that many have come."""
        if self.chance.random() < 0.5:
            name = self.counter()
            return (
                "spin",
                f"post(&{name});\nwhile (*(volatile int *)&{name} < {threads}) continue;\n",
            )
        name = self.new_name("the_pthread_barrier")
        self._declarations.append(f"static pthread_barrier_t {name};\n")
        self._set_up.append(f"pthread_barrier_init(&{name}, NULL, {threads});\n")
        return "pthread_barrier", f"pthread_barrier_wait(&{name});\n{TOUCH}"

    def awaits_signal(self):
        kind = self.chance.choice(list(SIGNALS))
        name = self.new_name(f"the_{kind}")
        declared, set_up, wait = SIGNALS[kind]
        self._declarations.append(f"static {declared} {name};\n")
        self._set_up.append(set_up.format(name) + "\n")
        return f"{self.waits(kind)}{wait.format(name)}\n{TOUCH}"

    def text(self, code):
        return "".join(
            [
                '#include "record.h"\n\n#include <semaphore.h>\n\nstatic int touched;\n',
                *self._declarations,
                "SCENARIO(generated)\n{\n" + ALLOW_NESTING,
                f"expect({self._arrival_count});\n",
                *self._set_up,
                f"{code}}}\n",
            ]
        )
