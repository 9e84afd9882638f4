//go:build !linux

package prim

func adviseHugePages([]byte) {}
