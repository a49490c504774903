/* Tells one version of the code from another, so that only the code that made a run reuses it.

   The Makefile defines CODE_CHECKSUM for the files that use it, and compare/checksum.awk says what
   goes into it. It is the same on every machine, so that the parts of a comparison can be merged.
   A build without make has the time of compiling in its place, and so trusts no other build. */
#ifndef CHECKSUM_H
#define CHECKSUM_H

#ifndef CODE_CHECKSUM
#define CODE_CHECKSUM "built on " __DATE__ " at " __TIME__
#endif

#endif
