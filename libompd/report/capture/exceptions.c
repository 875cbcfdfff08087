/* The C++ exception that has ended a program, by the layouts of the Itanium C++ ABI. */
#include "report/capture/crash.h"

#include "base/demangle.h"

#include <stdlib.h>
#include <string.h>

/* In bytes, from the unwinder's part of an exception's header. The object follows the header. */
enum { TYPE_OFFSET = -80, OBJECT_OFFSET = 32 };
enum { MAX_MODULES = 1024, SEARCHED_BYTES = 1024, MAX_BASES = 16, MAX_FUNCTIONS = 256 };

static const char *const terminators[] = {"_ZSt9terminatev",
                                          "__clang_call_terminate",
                                          "__cxa_call_terminate",
                                          "__gxx_personality_v0",
                                          "_ZN9__gnu_cxx27__verbose_terminate_handlerEv",
                                          "_ZN10__cxxabiv111__terminateEPFvvE",
                                          NULL};
static const char *const throwers[] = {"__cxa_throw", "__cxa_rethrow", "_ZSt17rethrow_exception*",
                                       NULL};

/* The two C++ libraries have headers of different sizes. One that std::rethrow_exception has made
 * has a last letter of 1, and points to the object of another. */
static uint64_t object_of(struct capture *capture, uint64_t header)
{
    static const struct {
        uint64_t class; /* "GNUCC++" and "CLNGC++" */
        uint64_t unwinder_offset, primary_offset;
    } forms[] = {{0x474e5543432b2b00, 80, 0}, {0x434c4e47432b2b00, 96, 8}};
    for (size_t i = 0; header % 16 == 0 && i < COUNT_OF(forms); i++) {
        uint64_t unwinder = header + forms[i].unwinder_offset, class, primary;
        if (!memory_word(capture, unwinder, &class))
            return 0;
        if (class == forms[i].class)
            return unwinder + OBJECT_OFFSET;
        if (class == forms[i].class + 1 &&
            memory_word(capture, header + forms[i].primary_offset, &primary))
            return primary;
    }
    return 0;
}

/* A thread-local variable that has no symbol points to the exception that is being handled. It is
 * sought in each module's block of such variables, which the dynamic thread vector lists. */
static uint64_t find_thrown_object(struct capture *capture, const struct thread *thread)
{
    enum { ENTRY_SIZE = 16 };
    uint64_t pointer = thread_pointer(capture, thread), vector, count;
    uint64_t slot = capture->code.cpu->thread_pointer_follows ? pointer : pointer + sizeof pointer;
    if (!memory_word(capture, slot, &vector) || !memory_word(capture, vector - ENTRY_SIZE, &count))
        return 0;
    for (uint64_t offset = 0; offset < SEARCHED_BYTES; offset += sizeof offset)
        for (uint64_t module = 1; module <= count && module <= MAX_MODULES; module++) {
            uint64_t block, header, object = 0;
            if (memory_word(capture, vector + module * ENTRY_SIZE, &block) &&
                memory_word(capture, block + offset, &header))
                object = object_of(capture, header);
            if (object)
                return object;
        }
    return 0;
}

/* A type_info has its table of methods, its mangled name, and then what says its bases. */
static const char *mangled_name(struct capture *capture, uint64_t type)
{
    uint64_t address;
    const char *name =
        memory_word(capture, type + 8, &address) ? read_text(capture, address) : NULL;
    return name ? name + (name[0] == '*') : NULL;
}

static const char *type_name(struct capture *capture, const char *mangled)
{
    char *plain = cplus_demangle_v3(mangled, DMGL_TYPES);
    const char *kept = plain ? arena_text(ARENA(capture), plain) : mangled;
    free(plain);
    return kept;
}

static bool is_standard_error(struct capture *capture, uint64_t type)
{
    static const char *const errors[] = {"St11logic_error", "St13runtime_error", NULL};
    for (int depth = 0; depth < MAX_BASES; depth++) {
        const char *name = mangled_name(capture, type);
        if (matches_any(name, errors))
            return true;
        if (!name || !memory_word(capture, type + 16, &type))
            return false;
    }
    return false;
}

/* libstdc++'s std::string starts with its characters' address and their count. */
static const char *string_at(struct capture *capture, uint64_t address)
{
    uint64_t words[2];
    char last[2];
    if (!memory_read(capture, address, sizeof words, words) ||
        !memory_read(capture, words[0] + words[1] - 1, sizeof last, last) || !last[0] || last[1])
        return NULL;
    return read_text(capture, words[0]);
}

/* what() cannot be called, so this knows the usual places: it is the object's first member. */
static const char *exception_text(struct capture *capture, uint64_t object, uint64_t type)
{
    const char *name = mangled_name(capture, type);
    uint64_t text, member = object + sizeof member;
    if (strcmp(name, "PKc") == 0)
        return memory_word(capture, object, &text) ? read_text(capture, text) : NULL;
    if (is_standard_error(capture, type))
        return memory_word(capture, member, &text) ? read_text(capture, text) : NULL;
    bool is_string = matches_any(name, (const char *const[]){"NSt7__cxx1112basic_stringIc*", NULL});
    return string_at(capture, is_string ? object : member);
}

/* A search of the program's code for the places that throw one type. */
struct throw_search {
    uint64_t type;
    struct table seen;
    VECTOR(uint64_t) functions;
    uint64_t site;
    bool is_ambiguous;
};

static void add_function(struct capture *capture, struct throw_search *search, uint64_t function)
{
    void **seen = table_at(ARENA(capture), &search->seen, function);
    if (!*seen)
        PUSH(ARENA(capture), search->functions, function);
    *seen = search;
}

static void note_throw(struct capture *capture, struct throw_search *search, uint64_t site)
{
    const struct flow_state *state = flow_at(&capture->code, site);
    int argument = capture->code.cpu->arguments[1];
    bool knows_type = state && state->constants.known >> argument & 1;
    if (knows_type && state->constants.values[argument] != search->type)
        return;
    search->is_ambiguous |= search->site != 0;
    search->site = site;
}

static void follow_call(struct capture *capture, struct throw_search *search,
                        const struct instruction *call)
{
    struct callee callee = callee_of(&capture->code, call);
    const struct place *place = callee.address ? place_at(capture, callee.address) : NULL;
    const char *name = callee.import || !place ? callee.import : place->symbol;
    /* An import that still leads to the loader's stub has never been called. */
    bool is_unbound = callee.import && place && place->function != callee.address;
    if (name && strcmp(name, "__cxa_throw") == 0)
        note_throw(capture, search, call->address);
    else if (!place)
        search->is_ambiguous |= call->flow == FLOW_CALL;
    else if (place->owner == PROGRAM_CODE && place->function && !is_unbound)
        add_function(capture, search, place->function);
}

/* Clang unwinds the stack before it ends the program. Returns the one instruction that can have
 * thrown the type, among all that the construct's code leads to, or 0. */
static uint64_t find_only_throw(struct capture *capture, const struct thread *thread, uint64_t type)
{
    const struct scope *scope = thread->scopes.items[0];
    struct throw_search search = {.type = type};
    if (scope->end == scope->first || !captured_scope(scope)->entry)
        return 0;
    add_function(capture, &search, captured_scope(scope)->entry);
    for (size_t i = 0; i < search.functions.count && !search.is_ambiguous; i++) {
        step_list steps = function_steps(&capture->code, search.functions.items[i]);
        for (size_t k = 0; k < steps.count; k++) {
            const struct instruction *step = &steps.items[k].instruction;
            if (step->flow == FLOW_CALL || is_jump(step))
                follow_call(capture, &search, step);
        }
        search.is_ambiguous |= search.functions.count > MAX_FUNCTIONS;
    }
    return search.is_ambiguous ? 0 : search.site;
}

/* Near the innermost frame. A handler of std::terminate may be the program's own code. */
static const struct frame *find_frame(const struct fault *fault, const char *const *symbols)
{
    enum { SEARCHED_FRAMES = 24 };
    const struct thread *thread = fault->thread;
    for (size_t i = fault->frame; i < thread->frames.count && i < fault->frame + SEARCHED_FRAMES;
         i++)
        if (matches_any(thread->frames.items[i].place->symbol, symbols))
            return &thread->frames.items[i];
    return NULL;
}

bool read_exception(struct capture *capture, const struct fault *fault)
{
    struct crash *crash = &capture->snapshot->crash;
    struct thread *thread = fault->thread;
    const struct frame *throwing = find_frame(fault, throwers);
    if (!throwing && !find_frame(fault, terminators))
        return false;
    uint64_t object = find_thrown_object(capture, thread), type = 0;
    crash->kind = object || throwing ? CRASH_EXCEPTION : CRASH_TERMINATE;
    if (object && memory_word(capture, object - OBJECT_OFFSET + TYPE_OFFSET, &type) &&
        mangled_name(capture, type)) {
        crash->exception.type = type_name(capture, mangled_name(capture, type));
        crash->message = exception_text(capture, object, type);
    }
    if (throwing) {
        capture->stop.crash_frame = (size_t)(throwing - thread->frames.items);
        crash->exception.thrower_certainty = EXACT;
    } else if (crash->exception.type) {
        capture->stop.throw_site = find_only_throw(capture, thread, type);
        crash->exception.thrower_certainty = capture->stop.throw_site ? INFERRED : UNKNOWN;
    }
    return true;
}
