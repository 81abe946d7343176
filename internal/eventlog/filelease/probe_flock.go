//go:build unix && !aix && !solaris

package filelease

import (
	"errors"
	"syscall"
)

// looksFree is false only if the claim is certainly held. It asks the system
// directly, because the flock package opens and closes the file at every try.
// Its lock is shared, so that two standbys never hide a free claim from each other.
func looksFree(claim uintptr) bool {
	fd := int(claim)
	if err := syscall.Flock(fd, syscall.LOCK_SH|syscall.LOCK_NB); err != nil {
		return !errors.Is(err, syscall.EWOULDBLOCK)
	}
	_ = syscall.Flock(fd, syscall.LOCK_UN)
	return true
}
