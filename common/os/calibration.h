/* Calibration: the results of a worker's self-benchmark, run on all its threads. */
#pragma once

struct fps_calibration {
    double flops;                 /* of matrix products, in single precision */
    double scatter_rate;          /* scattered additions per second */
    double link_bytes_per_second; /* bandwidth to the coordinator */
    double round_trip_seconds;
};
