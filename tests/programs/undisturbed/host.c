/* A program without OpenMP. Its arguments are pairs of a step and a name. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words)
{
    void *first = NULL, *last = NULL;
    alarm(30);
    for (int i = 1; i + 1 < count; i += 2) {
        const char *step = words[i], *name = words[i + 1];
        if (strcmp(step, "open") == 0 || strcmp(step, "open-global") == 0) {
            last = dlopen(name, RTLD_NOW | (step[4] ? RTLD_GLOBAL : RTLD_LOCAL));
            first = first ? first : last;
        } else if (!last) {
            return 1;
        } else if (strcmp(step, "close") == 0) {
            dlclose(last);
            printf("still loaded: %d\n", dlopen(name, RTLD_NOW | RTLD_NOLOAD) != NULL);
        } else {
            void *handle = strcmp(step, "call-first") == 0 ? first : last;
            ((void (*)(void))dlsym(handle, name))();
        }
    }
    return 0;
}
