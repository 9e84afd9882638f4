//go:build !(amd64 || arm64) || purego

package vector

func accelerate(r routines) routines { return r }
