/* record PID FILE: saves the image of a stopped process. */
#include "support/image.h"
#include "support/process.h"
#include "support/walk.h"

int main(int count, char **arguments)
{
    if (count != 3 || ompd_initialize(201811, &tool_callbacks) != ompd_rc_ok)
        return 2;
    struct image *image = image_of(open_process(arguments[1]));
    struct walk walk = walk_every_call(&image->subject);
    image_save(image, arguments[2]);
    return walk.tasks == 0;
}
