package sqlmodel_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/duly-go/duly"
	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/internal/testsupport/apptest"
	"github.com/duly-go/duly/readmodel/sqlmodel"
)

func siteIn(t *testing.T, folder string) *site {
	backend, err := sqlite.Open(t.Context(), filepath.Join(folder, "log.db"))
	apptest.Must(t, err)
	t.Cleanup(func() { backend.Close() })
	db := openSQLiteAt(t, filepath.Join(folder, "rows.db"))
	return &site{T: t, store: backend, Config: sqlmodel.Config{DB: db, Scope: sqlmodel.Shared, Reset: resetJobs, BatchSize: 5}}
}

func TestKilledHoldersLoseAndRepeatNothing(t *testing.T) {
	if folder := os.Getenv("DULY_TEST_VICTIM"); folder != "" {
		siteIn(t, folder).start(duly.Config{}, sqlmodel.On(func(ctx context.Context, tx sqlmodel.Tx, e dcb.Event[added]) error {
			fmt.Println(e.Position)
			return insertJob(ctx, tx, e)
		}))
		_, _ = os.Stdin.Read(make([]byte, 1)) // until it is killed, or the parent is
		return
	}
	folder := t.TempDir()
	s := siteIn(t, folder)
	var want []string
	for round := range 5 {
		for n := range 40 {
			want = append(want, fmt.Sprint(round, "-", n))
		}
		s.add(want[len(want)-40:]...)
		victim := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), "DULY_TEST_VICTIM="+folder)
		_, err := victim.StdinPipe()
		apptest.Must(t, err)
		out, err := victim.StdoutPipe()
		apptest.Must(t, err)
		apptest.Must(t, victim.Start())
		lines := bufio.NewScanner(out)
		for range 8 + round {
			apptest.Equal(t, "whether the victim works", lines.Scan(), true)
		}
		apptest.Must(t, victim.Process.Kill())
		says(t, victim.Wait(), "killed")
	}
	s.start(duly.Config{}).expect(want...)
}
