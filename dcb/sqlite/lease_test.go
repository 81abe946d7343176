//go:build unix

package sqlite_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/duly-go/duly/dcb"
	"github.com/duly-go/duly/dcb/sqlite"
	"github.com/duly-go/duly/leader"
)

func lead(t *testing.T, backend *sqlite.Backend, instance string) leader.Lease {
	t.Helper()
	lease, err := backend.Acquire(t.Context(), leader.Candidate{Lease: "mailer", Instance: instance})
	succeed(t, err)
	return lease
}

func wantMailer(t *testing.T, backend *sqlite.Backend, instance string, token int64, report string) {
	t.Helper()
	got, err := backend.Holders(t.Context())
	succeed(t, err)
	if want := []leader.Holder{{Lease: "mailer", Instance: instance, Token: token, Report: []byte(report)}}; !reflect.DeepEqual(got, want) {
		t.Fatalf("Holders returned %+v, want %+v", got, want)
	}
}

func wantTaken(t *testing.T, backend *sqlite.Backend) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 60*time.Millisecond)
	defer cancel()
	if _, err := backend.Acquire(ctx, leader.Candidate{Lease: "mailer", Instance: "late"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Acquire of a held lease returned %v", err)
	}
}

func TestKilledHolderFreesItsLease(t *testing.T) {
	path := storePath(t)
	backend, first, second := openBackend(t, path), startChild(t, path), startChild(t, path)
	first.do("open", "lead first")
	second.do("open")
	second.tell("lead second")
	wantTaken(t, backend)
	wantMailer(t, backend, "first", 1, "from first")

	first.kill()
	if answer := second.hear(); answer != "ok" {
		t.Fatal(answer)
	}
	wantMailer(t, backend, "second", 2, "from second")
	outdated := dcb.Fence{Lease: "mailer", Token: 1}
	if _, err := backend.Append(t.Context(), dcb.AppendRequest{Fence: outdated}); !errors.Is(err, dcb.ErrFenced) {
		t.Fatalf("a write under the killed holder's fence returned %v", err)
	}

	second.kill()
	wantMailer(t, backend, "", 2, "from second")
	lead(t, backend, "third")
	wantMailer(t, backend, "third", 3, "from second")
	if files, err := os.ReadDir(path + "-leases"); len(files) != 3 {
		t.Fatalf("one lease has %d files after three holders (%v)", len(files), err)
	}
}

func TestLinksToOneFileShareItsLeases(t *testing.T) {
	path, elsewhere := storePath(t), t.TempDir()
	fileLink, folderLink := filepath.Join(elsewhere, "file.db"), filepath.Join(elsewhere, "folder")
	succeed(t, errors.Join(os.Symlink(path, fileLink), os.Symlink(filepath.Dir(path), folderLink)))
	succeed(t, lead(t, openBackend(t, fileLink), "first").Report(t.Context(), []byte("here"))) // creates the file
	upAndDown := folderLink + "/../" + filepath.Base(filepath.Dir(path)) + "/store.db"
	t.Chdir(folderLink)
	for _, other := range []string{path, fileLink, filepath.Join(folderLink, "store.db"), upAndDown, "store.db"} {
		backend := openBackend(t, other)
		wantTaken(t, backend)
		wantMailer(t, backend, "first", 1, "here")
	}
}

func TestParentOfALinkedWorkingFolderIsItsRealParent(t *testing.T) {
	path, link := storePath(t), filepath.Join(t.TempDir(), "link")
	inner := filepath.Join(filepath.Dir(path), "inner")
	succeed(t, errors.Join(os.Mkdir(inner, 0o700), os.Symlink(inner, link)))
	t.Chdir(link)
	openBackend(t, "../store.db")
	_, err := os.Stat(path)
	succeed(t, err)
}

func TestStandbyTakesOverSoonAfterAClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := storePath(t)
		first, standby := openBackend(t, path), openBackend(t, path)
		lease := lead(t, first, "first")
		succeed(t, lease.Report(t.Context(), []byte("last words")))
		taken := make(chan error)
		go func() {
			_, err := standby.Acquire(t.Context(), leader.Candidate{Lease: "mailer", Instance: "standby"})
			taken <- err
		}()
		time.Sleep(time.Minute + time.Millisecond)

		succeed(t, first.Close())
		closed := time.Now()
		<-lease.Lost()
		succeed(t, <-taken)
		if took := time.Since(closed); took > 50*time.Millisecond {
			t.Errorf("the standby took over after %v", took)
		}
		if err := lease.Report(t.Context(), []byte("too late")); err == nil {
			t.Error("a lost lease took a report")
		}
		wantMailer(t, standby, "standby", 2, "last words")
	})
}

// In fake time, a candidate that found the lock taken would return 25 ms late.
func TestLookingAtHoldersNeverDelaysACandidate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := storePath(t)
		backend, observer := openBackend(t, path), openBackend(t, path)
		began := time.Now()
		for range 30 {
			looked := make(chan error)
			go func() {
				_, err := observer.Holders(t.Context())
				looked <- err
			}()
			lead(t, backend, "a").Release()
			succeed(t, <-looked)
		}
		if took := time.Since(began); took >= 25*time.Millisecond {
			t.Fatalf("acquiring a free lease took %v", took)
		}
	})
}

// The race above is seldom lost, so this holds each side's locks still.
func TestObserversAndCandidatesLockDifferentFiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := storePath(t)
		backend, observer := openBackend(t, path), openBackend(t, path)
		lease := lead(t, backend, "first")
		succeed(t, lease.Report(t.Context(), []byte("here")))
		lease.Release()

		// A candidate has the claim and no token yet. An observer that tried the claim would take it for the holder.
		claim := lockLeaseFile(t, path, "*.lock", (*flock.Flock).TryLock)
		wantMailer(t, observer, "", 1, "here")
		succeed(t, claim.Unlock())

		// An observer is suspended in the middle of its look.
		lockLeaseFile(t, path, "*.held", (*flock.Flock).TryRLock)
		ctx, cancel := context.WithTimeout(t.Context(), time.Nanosecond) // fake time passes only if the candidate waits
		defer cancel()
		_, err := backend.Acquire(ctx, leader.Candidate{Lease: "mailer", Instance: "second"})
		succeed(t, err)
		wantMailer(t, observer, "second", 2, "here")
	})
}

func lockLeaseFile(t *testing.T, path, pattern string, try func(*flock.Flock) (bool, error)) *flock.Flock {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(path+"-leases", pattern))
	if len(files) != 1 {
		t.Fatalf("%s matches %q (%v), want one file", pattern, files, err)
	}
	lock := flock.New(files[0])
	t.Cleanup(func() { succeed(t, lock.Close()) })
	if locked, err := try(lock); !locked {
		t.Fatalf("%s cannot be locked (%v)", files[0], err)
	}
	return lock
}

func TestCandidateNeedsItsNames(t *testing.T) {
	backend := openBackend(t, storePath(t))
	for _, candidate := range []leader.Candidate{{Lease: "mailer"}, {Instance: "a"}, {Lease: "a\x00b", Instance: "a"}} {
		if _, err := backend.Acquire(t.Context(), candidate); !errors.Is(err, dcb.ErrInvalid) {
			t.Errorf("Acquire for %+v returned %v", candidate, err)
		}
	}
}
