/* Spilled blocks of the heap (heap.h) that are read at random must fit in the page cache. If they
 * do not, each access waits for the disk, and the program would run for days. */
#pragma once

/* Starts a thread that then ends the program through fps_out_of_memory. The thread inherits the
 * caller's signal mask. */
void fps_thrashing_watch(void);
