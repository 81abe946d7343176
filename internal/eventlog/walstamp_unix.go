//go:build unix

package eventlog

import "golang.org/x/sys/unix"

// stampOf avoids os.File.Stat, which allocates.
func stampOf(fd uintptr) (stamp walStamp, ok bool) {
	var info unix.Stat_t
	err := unix.Fstat(int(fd), &info)
	return walStamp{size: info.Size, modified: info.Mtim.Nano()}, err == nil
}
