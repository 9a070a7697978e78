package isa

// MissingX86 lets the tests check each entry against objdump.
var MissingX86 = missingX86
