#!/bin/sh
# Prints a checkpoint as a C file: sh to_c.sh CHECKPOINT > model.c
set -e
bytes=$(od -An -v -tu1 "$1")
echo '#include <stddef.h>'
echo 'const unsigned char checkpoint[] = {'
echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
echo '};'
echo 'const size_t checkpoint_size = sizeof checkpoint;'
