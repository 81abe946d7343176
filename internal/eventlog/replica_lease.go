package eventlog

import (
	"encoding/json"
	"fmt"
)

// A Grant gives a lease to one claim of a cluster's node, under the next token.
// One with only a Lease frees it, and leaves the token.
type Grant struct {
	Lease    string `json:"-"`
	Node     string `json:"node"`
	Instance string `json:"instance"`
	Claim    string `json:"claim"`
}

// A Holding is the newest grant of a lease.
type Holding struct {
	Grant
	Token int64
}

func (tx *Tx) applyGrant(grant Grant) error {
	if grant.Claim == "" {
		return tx.conn.Exec("UPDATE leases SET holder = '' WHERE name = ?", grant.Lease)
	}
	holder, err := json.Marshal(grant)
	if err == nil {
		_, err = tx.Grant(grant.Lease, string(holder))
	}
	return err
}

func (c *Conn) holdings() (map[string]Holding, error) {
	leases, err := c.Leases()
	if err != nil {
		return nil, err
	}
	holdings := make(map[string]Holding, len(leases))
	for _, lease := range leases {
		holding := Holding{Grant: Grant{Lease: lease.Name}, Token: lease.Token}
		if lease.Holder != "" {
			if err := json.Unmarshal([]byte(lease.Holder), &holding.Grant); err != nil {
				return nil, fmt.Errorf("%w (lease %.80q)", errDiverged, lease.Name)
			}
		}
		holdings[lease.Name] = holding
	}
	return holdings, nil
}
