/* faults IMAGE: fails each callback of a whole walk in turn. Prints how many there are. */
#include "support/image.h"
#include "support/walk.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    if (count != 2 || ompd_initialize(201811, &tool_callbacks) != ompd_rc_ok)
        return 2;
    struct image *image = image_load(arguments[1]);
    struct walk sound = walk_every_call(&image->subject);
    long calls = tally.calls, refused = 0;
    for (long position = 1; position <= calls; position++) {
        tally = (struct tally){.failing_call = position};
        struct walk walk = walk_every_call(&image->subject);
        if (tally.blocks)
            errx(1, "%ld blocks leak when call %ld fails", tally.blocks, position);
        if (walk.tasks > sound.tasks || walk.regions > sound.regions)
            errx(1, "there are more tasks or regions when call %ld fails", position);
        refused += walk.answers < sound.answers;
    }
    printf("%ld %ld\n", calls, refused);
    free(image);
    return 0;
}
