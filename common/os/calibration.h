/* What a worker has measured of itself, with all its threads at work. */
#pragma once

struct fps_calibration {
    double flops;                 /* of products of matrices, in single precision */
    double scatter_rate;          /* scattered additions in a second */
    double link_bytes_per_second; /* to the coordinator, in a second */
    double round_trip_seconds;
};
