//go:build !unix

package eventlog

// stampOf has no answer here: Windows may not update the time of an open file.
func stampOf(uintptr) (stamp walStamp, ok bool) { return walStamp{}, false }
