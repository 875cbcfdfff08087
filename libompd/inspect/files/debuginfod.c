/* Debug files from the user's debuginfod servers. They are fetched between captures and nowhere
 * else, so no process is ever paused while a server is asked. */
#include "inspect/files/files.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct build_id {
    const void *bytes;
    ssize_t size;
};

/* libdebuginfod is loaded only when asked for, since it brings libcurl and all that that links. */
struct client {
    void *handle;
    int (*find)(void *handle, const unsigned char *id, int size, char **path);
    /* After one failure no more is asked, since each question could wait for a timeout. */
    const char *failure;
};

static struct client open_client(void)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library)
        return (struct client){.failure = "libdebuginfod.so.1 could not be loaded"};
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    struct client client = {begin ? begin() : NULL, dlsym(library, "debuginfod_find_debuginfo"),
                            NULL};
    if (!client.handle)
        client.failure = "this libdebuginfod.so.1 was built without its client";
    return client;
}

static struct build_id id_of(Elf *elf)
{
    struct build_id id = {0};
    id.size = dwelf_elf_gnu_build_id(elf, &id.bytes);
    return id;
}

static bool is_same(struct build_id one, struct build_id other)
{
    return one.size == other.size && memcmp(one.bytes, other.bytes, (size_t)one.size) == 0;
}

/* Gives the file in the client's cache, or null. */
static const char *download(struct image *image, struct build_id id, const char *module_path)
{
    static struct client client;
    char *path = NULL;
    int result = -ENOENT;
    /* It is set only here, since libdw would ask the servers too, and at any time. */
    setenv("DEBUGINFOD_URLS", image->paths.debuginfod_urls, 1);
    if (!client.handle && !client.failure)
        client = open_client();
    if (!client.failure)
        result = client.find(client.handle, id.bytes, (int)id.size, &path);
    unsetenv("DEBUGINFOD_URLS");
    if (result < 0 && result != -ENOENT)
        client.failure = strerror(-result);
    if (client.failure)
        PROBLEM(image, "no debug file for %s could be fetched from debuginfod: %s", module_path,
                client.failure);
    if (result < 0)
        return NULL;
    close(result);
    const char *kept = arena_printf(&image->arena, "%s", path);
    free(path);
    return kept;
}

/* dwz moves what several debug files share into one more, which has a build ID of its own. */
static const char *download_shared_part(struct image_module *module, Elf *debug)
{
    Dwarf *dwarf = dwarf_begin_elf(debug, DWARF_C_READ, NULL);
    const char *name;
    struct build_id id = {0};
    if (dwarf)
        id.size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id.bytes);
    const char *path = id.size > 0 ? download(module->image, id, module->path) : NULL;
    dwarf_end(dwarf);
    return path;
}

static bool fetch(struct image_module *module)
{
    struct image *image = module->image;
    struct build_id id = id_of(module->elf);
    const char *path = download(image, id, module->path);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    Elf *debug = elf_begin(file, ELF_C_READ_MMAP_PRIVATE, NULL);
    bool matches = is_same(id, id_of(debug));
    if (matches)
        PUSH(&image->arena, image->fetched,
             (struct fetched_file){arena_printf(&image->arena, "%s", module_build_id(module)), path,
                                   download_shared_part(module, debug)});
    else
        PROBLEM(image, "%s, from debuginfod, is not the debug file of %s, so it is not used", path,
                module->path);
    elf_end(debug);
    close(file);
    return matches;
}

static bool lacks_debug_file(struct image_module *module)
{
    Dwarf_Addr bias;
    return module_needs_lines(module) && module_build_id(module) &&
           !dwfl_module_getdwarf(module->handle, &bias);
}

bool debuginfod_fetch_missing(struct image *image)
{
    struct modules *modules = image->modules;
    bool has_new_files = false;
    for (size_t i = 0; image->paths.debuginfod_urls && i < modules->list.count; i++) {
        struct image_module *module = &modules->list.items[i];
        bool is_wanted = module->is_on_a_stack || module == modules->executable;
        if (is_wanted && lacks_debug_file(module))
            has_new_files |= fetch(module);
    }
    return has_new_files;
}

const char *debuginfod_fetched_path(struct image_module *module, bool wants_shared_part)
{
    const struct image *image = module->image;
    for (size_t i = 0; i < image->fetched.count; i++) {
        const struct fetched_file *fetched = &image->fetched.items[i];
        const char *id = module_build_id(module);
        if (id && strcmp(id, fetched->build_id) == 0)
            return wants_shared_part ? fetched->shared_path : fetched->path;
    }
    return NULL;
}
