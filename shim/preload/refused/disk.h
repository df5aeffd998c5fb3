/* The limit on a file's size (shim/confine/runaway.h), told to the log and to the model. */
#pragma once

/* At load. A program that has the limit will say so if it runs into it. */
void disk_prepare(void);

/* The process is failing. One that ignores SIGXFSZ, as Python and Node do, is found out here. */
void disk_note_if_filled(void);

/* A child, in which no library was, has died of SIGXFSZ. */
void disk_note_child(void);
