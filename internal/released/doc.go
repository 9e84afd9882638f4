// Package released tests that what users stored with a release still opens, and means the same.
//
// Each folder of testdata belongs to one release, and is never edited. It has run files, their made-up data,
// and under each run file's name what that release wrote: a finished run, a run stopped half-way, and predictions.
// It also lists the release's commands, flags and keys.
//
// A release that adds to any of these copies the newest folder's run files and data to a new folder,
// extends them to use what is new, and fills it:
//
//	go test ./internal/released -run Keep -keep testdata/2
package released
