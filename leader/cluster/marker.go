package cluster

import (
	"io"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"
)

// markerStore is raft's snapshot store. The SQLite file already holds, durably, all
// that was applied, so a snapshot only marks the index up to which it does. A
// follower that needs the content fetches a copy of the file; see fetchCopy.
type markerStore struct{ folder *folder }

func (m markerStore) Create(
	version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	return &markerSink{Writer: io.Discard, folder: m.folder, marker: raft.SnapshotMeta{
		Version:            version,
		ID:                 strconv.FormatUint(index, 10),
		Index:              index,
		Term:               term,
		Configuration:      members,
		ConfigurationIndex: membersIndex,
	}}, nil
}

func (m markerStore) List() ([]*raft.SnapshotMeta, error) {
	if marker := m.folder.marker(); marker.Index > 0 {
		return []*raft.SnapshotMeta{&marker}, nil
	}
	return nil, nil
}

// Open gives the newest marker, which serves wherever an older one would.
func (m markerStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	marker := m.folder.marker()
	return &marker, io.NopCloser(strings.NewReader("")), nil
}

type markerSink struct {
	io.Writer
	folder *folder
	marker raft.SnapshotMeta
}

func (s *markerSink) ID() string    { return s.marker.ID }
func (s *markerSink) Cancel() error { return nil }

func (s *markerSink) Close() error {
	if err := s.folder.mark(s.marker); err != nil {
		return err
	}
	return s.folder.dropSuperseded()
}

// emptySnapshot is the content that goes with a marker.
type emptySnapshot struct{}

func (emptySnapshot) Persist(raft.SnapshotSink) error { return nil }
func (emptySnapshot) Release()                        {}
