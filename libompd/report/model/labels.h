/* The labels with which launchers say whose output a piece of text is. */
#ifndef MODEL_LABELS_H
#define MODEL_LABELS_H

#include <stddef.h>

enum { MAX_LABEL = 128 };

/* The first tag of Open MPI's, such as "[1,0]<stdout>:", or null. */
const char *find_launcher_tag(const char *text, size_t size, size_t *length);
/* That of pdsh's "node01: " or srun's " 7: " at the start of a line, or 0. */
size_t line_label_length(const char *line, size_t size);

#endif
