/* The JSON report, which docs/report.schema.json describes. It holds a whole snapshot. */
#ifndef MODEL_JSON_H
#define MODEL_JSON_H

#include "report/model/json_fields.h"

enum { SCHEMA_VERSION = 1 };

/* json_write.c: `messages` has the words for each finding. */
void snapshot_write(struct snapshot *snapshot, text_list messages, FILE *file);

/* json_read.c: fills an empty snapshot. Returns null, or why the object is no report. */
const char *snapshot_read(struct snapshot *snapshot, json_object *report);

/* json_keys.c: the keys of each kind of object. */
void process_keys(struct fields fields, void *snapshot);
void launch_keys(struct fields fields, void *launch);
void module_keys(struct fields fields, void *module);
void runtime_keys(struct fields fields, void *runtime);
void finding_keys(struct fields fields, void *finding);
void thread_keys(struct fields fields, void *thread);
void region_keys(struct fields fields, void *region);
void task_keys(struct fields fields, void *task);
void tie_whereabouts(struct fields fields, const char *key, struct whereabouts *where);

/* json_crash.c */
void tie_crash(struct fields fields, struct snapshot *snapshot);
void tie_cause(struct fields fields, enum cause *cause);

/* json_observation.c */
void observation_keys(struct fields fields, void *observation);

/* json_code.c */
void tie_construct(struct fields fields, const struct construct **construct);
void tie_backtrace(struct fields fields, struct thread *thread);

/* json_loops.c */
void tie_values(struct fields fields, const char *key, value_list *values);
void tie_loop(struct fields fields, struct thread *thread);

#endif
