package cluster

import (
	"testing"
)

func TestParsePeers(t *testing.T) {
	peers, err := ParsePeers("a=localhost:1, node_B.1 = [::1]:65535\r\n")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "the peers", peers, map[string]string{"a": "localhost:1", "node_B.1": "[::1]:65535"})
	for list, says := range map[string]string{
		"":                             "is not NAME=HOST:PORT",
		"localhost:1,localhost:2":      `"localhost:1" is not NAME=HOST:PORT`,
		"a=localhost:1 b=localhost:2":  "of peer a is not HOST:PORT",
		"a=localhost:1,a=localhost:2":  "listed twice",
		"a=localhost:1,b=localhost:1":  "both have the address",
		"a=http://localhost:1":         "is not HOST:PORT",
		"a=localhost:0":                "a port from 1 to 65535",
		"a=localhost:65536":            "a port from 1 to 65535",
		"a=:1":                         "is not HOST:PORT",
		"=localhost:1,a/b=localhost:2": "cannot be a node's name",
	} {
		_, err := ParsePeers(list)
		wantError(t, err, nil, says)
	}
}
