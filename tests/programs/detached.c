/* Tasks whose events nobody fulfils. libgomp has them from version 11. */
#include "record.h"

static int result;

SCENARIO(detached)
{
    expect(2);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        for (int i = 0; i < 3; i++) {
            omp_event_handle_t event;
            say("\"status\":\"detached\",\"count\":1,\"line\":%d", __LINE__ + 1);
#pragma omp task detach(event)
            post(&result);
        }
        await(&result, 3);
        CAUSES("unfulfilled_event");
        arrive();
#pragma omp taskwait
    } else {
        arrive();
    }
}
