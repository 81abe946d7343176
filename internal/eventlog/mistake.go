package eventlog

import (
	"fmt"

	"github.com/duly-go/duly/dcb"
)

// Mistake formats like [fmt.Errorf], and its result also matches [dcb.ErrInvalid].
// It is for a wrong path or setting, which is no "invalid request" to its reader.
func Mistake(format string, args ...any) error { return mistake{fmt.Errorf(format, args...)} }

type mistake struct{ error }

func (m mistake) Unwrap() []error { return []error{dcb.ErrInvalid, m.error} }
