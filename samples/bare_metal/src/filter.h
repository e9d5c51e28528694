#ifndef FILTER_H
#define FILTER_H

#include <stdint.h>

/* A low-pass filter: takes one sample and gives one. */
int16_t filter_step(int16_t sample);

#endif
