//go:build !unix || aix || solaris

package filelease

// looksFree has no cheap answer without flock(2), so candidates try at every poll.
func looksFree(uintptr) bool { return true }
