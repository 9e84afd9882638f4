// Package conformance holds the tests that every back end must pass. They run graphs on a device and
// compare the results with a plain interpreter that shares no kernel with any back end.
//
// With the tag gpu they also run on gpu:0. The further tag double adds those that need the CUDA test
// double's counters and settings.
package conformance
