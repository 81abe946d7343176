package eventfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/ops"
)

// Read yields the appends of a file: a line each, or the lines whose keys run
// "<key>/1", "<key>/2". An error is the last thing it yields, and is an
// [*ops.LineError] if a line is at fault.
func Read(r io.Reader) iter.Seq2[ops.ImportRequest, error] {
	return func(yield func(ops.ImportRequest, error) bool) {
		b := appendBuilder{yield: func(request ops.ImportRequest) bool { return yield(request, nil) }}
		if err := b.read(r); err != nil && !errors.Is(err, errUnwanted) {
			yield(ops.ImportRequest{}, err)
		}
	}
}

var errUnwanted = errors.New("the loop has ended")

// An appendBuilder holds back an append until it knows that no line continues it.
type appendBuilder struct {
	yield func(ops.ImportRequest) bool
	open  ops.ImportRequest
	// numbered says that the open append's key came with a number.
	numbered bool
	size     int
}

func (b *appendBuilder) read(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), MaxLineBytes+len("\r\n"))
	number := int64(1)
	for ; lines.Scan() && lines.Err() == nil; number++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		event, err := parse(line)
		if err != nil {
			return &ops.LineError{Line: number, Err: err}
		}
		if err := b.add(event, number); err != nil {
			return err
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		tooLong := errors.New("it is over the limit of 8 MiB: put one event on each line, with a payload of at most 1 MiB")
		return &ops.LineError{Line: number, Err: tooLong}
	} else if err != nil {
		return err
	}
	return b.flush()
}

func (b *appendBuilder) add(event Event, line int64) error {
	key, suffix, numbered := strings.Cut(event.Key, "/")
	continues := numbered && b.numbered && key == b.open.Key && suffix == strconv.Itoa(len(b.open.Events)+1)
	if numbered && !continues && (suffix != "1" || key == "") {
		return &ops.LineError{Line: line, Err: misnumbered(event.Key)}
	}
	if !continues {
		if err := b.flush(); err != nil {
			return err
		}
		b.open.Key, b.numbered = key, numbered
	}
	event.Key = ""
	alone := dcb.AppendRequest{Events: []dcb.Record{event.Record}, Key: key, Fingerprint: event.Fingerprint}
	b.size += alone.Size()
	err := validate(alone)
	switch {
	case b.open.Fingerprint.Contradicts(event.Fingerprint):
		err = fmt.Errorf("its fingerprint differs from that on line %d, in the same append: keep one", b.open.Lines[0])
	case err == nil && (len(b.open.Events) == dcb.MaxAppendEvents || b.size > dcb.MaxAppendBytes):
		err = fmt.Errorf("the events under key %.80q are over the limit of an append, 10,000 events or 8 MiB: use several keys", key)
	}
	if err != nil {
		return &ops.LineError{Line: line, Err: err}
	}
	b.open.Fingerprint = cmp.Or(b.open.Fingerprint, event.Fingerprint)
	b.open.Events, b.open.Lines = append(b.open.Events, event.Record), append(b.open.Lines, line)
	return nil
}

func (b *appendBuilder) flush() error {
	request := b.open
	b.open, b.size = ops.ImportRequest{}, 0
	switch {
	case len(request.Events) == 0:
		return nil
	case len(request.Events) == 1 && b.numbered:
		return &ops.LineError{Line: request.Lines[0], Err: misnumbered(request.Key + "/1")}
	}
	wanted := b.yield(request)
	if !wanted {
		return errUnwanted
	}
	return nil
}

func misnumbered(key string) error {
	return fmt.Errorf(`key %.80q is not in a run "<key>/1", "<key>/2"…, which numbers the events of one append: `+
		`keep those together and in order, or write a slash that is part of the key as %%2F`, key)
}
