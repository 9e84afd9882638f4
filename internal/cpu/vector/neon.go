package vector

// This file has no build constraint, so that the arm64 assembly is generated on any machine.

//go:generate go run -C ../../../tools ./asm/neon ../internal/cpu/vector
