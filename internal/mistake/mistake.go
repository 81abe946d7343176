// Package mistake marks an error as the caller's, without changing its words.
package mistake

import (
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// Errorf formats like [fmt.Errorf], and its result also matches [dcb.ErrInvalid].
// It is for a wrong path or setting, which is no "invalid request" to its reader.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }

type marked struct{ error }

func (m marked) Unwrap() []error { return []error{dcb.ErrInvalid, m.error} }
