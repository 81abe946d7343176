//go:build linux

package torture

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var (
	faultsFlag = flag.Int("faults", 0, "the least number of faults on each topology; every kind comes at least once")
	seedFlag   = flag.Uint64("seed", 0, "the seed; 0 picks one")
	plantFlag  = flag.String("plant", "", "a bug for the run to catch: "+strings.Join(plants, ", "))
	hostFlag   = flag.String("host", "", "a build of ./host to use, such as one with -race or -overlay")

	plants = []string{"random-key", "early-ack", "no-key", "no-condition", "no-fence"}
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *hostFlag == "" {
		folder, err := os.MkdirTemp("", "torture-host")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(folder)
		*hostFlag = filepath.Join(folder, "host")
		if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", *hostFlag, "./host").CombinedOutput(); err != nil {
			panic(fmt.Sprintf("go build: %v\n%s", err, output))
		}
	}
	m.Run()
}

func TestTorture(t *testing.T) {
	if *plantFlag != "" && !slices.Contains(plants, *plantFlag) {
		t.Fatalf("-plant %q is none of %q", *plantFlag, plants)
	}
	seed := *seedFlag
	if seed == 0 {
		seed = 1 + rand.Uint64N(1e9)
	}
	for _, topology := range []string{"file", "cluster"} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			t.Logf("seed %d", seed)
			dir, err := os.MkdirTemp("", "torture-"+topology)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				if !t.Failed() {
					os.RemoveAll(dir)
					return
				}
				t.Logf("the stores and run.log are kept in %s\n"+
					"replay: go test ./internal/testsupport/torture -v -timeout 1h -run 'TestTorture/%s' -seed %d -faults %d -plant=%s",
					dir, topology, seed, *faultsFlag, *plantFlag)
			})
			r := startRun(t, dir, topology == "cluster", seed, *plantFlag)
			r.injectFaults(*faultsFlag)
			for _, violation := range r.finish() {
				t.Error(violation)
			}
		})
	}
}

func TestRandomGatewayKeyIsCaught(t *testing.T) {
	r := startRun(t, t.TempDir(), false, 1, "random-key")
	r.world.loseNextPayment.Store(true)
	r.await("a transfer to be paid without a reply", func() error {
		if r.world.loseNextPayment.Load() {
			return errors.New("none was paid")
		}
		return nil
	})
	found := strings.Join(r.finish(), "\n")
	for _, want := range []string{oneKey, moneyConserved} {
		if !strings.Contains(found, want) {
			t.Errorf("the run did not notice that %q is broken; it found:\n%s", want, found)
		}
	}
}
