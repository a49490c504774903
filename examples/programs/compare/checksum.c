#include "checksum.h"

/* The Makefile gives it. A build by one command trusts no other build. */
#ifndef CODE_CHECKSUM
#define CODE_CHECKSUM __DATE__ " " __TIME__
#endif

const char *code_checksum(void) {
    return CODE_CHECKSUM;
}
