package cluster

import "testing"

func TestANodeTellsTheSizeOfItsFiles(t *testing.T) {
	f := startFleet(t)
	node := f.node(f.leader())
	_, err := node.Append(t.Context(), note("one"))
	f.must(err)
	storage, err := node.Storage()
	f.must(err)
	if storage.FileBytes == 0 || storage.WALBytes == 0 {
		t.Errorf("storage = %+v after an append", storage)
	}
}
