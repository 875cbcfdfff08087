#ifndef API_REPORT_H
#define API_REPORT_H

#include "report/capture/capture.h"

struct ompdr_t {
    struct snapshot snapshot;
    struct capture *capture; /* null for a saved report, whose snapshot is whole */
};

#endif
