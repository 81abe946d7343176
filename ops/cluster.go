package ops

// A Cluster is what one node knows of the machines that share its log.
type Cluster struct {
	// ID tells this cluster from every other. It is empty until the node has joined.
	ID string `json:"id"`
	// Node is the name of the node that answered.
	Node string `json:"node"`
	// Leader is the name of the raft leader, and empty while the node is not in
	// touch with one. The state of the other members is then unknown.
	Leader string `json:"leader"`
	// Term is the raft term, which rises with every election.
	Term uint64 `json:"term"`
	// Problem says why the node that answered cannot take writes, if it cannot.
	Problem string `json:"problem,omitempty"`
	// Members are sorted by name.
	Members []ClusterMember `json:"members"`
	// Leases are sorted by name.
	Leases []ClusterLease `json:"leases"`
}

// A ClusterMember is one node of a [Cluster], as the leader sees it.
type ClusterMember struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Voter is false for a new member until it has caught up.
	Voter bool `json:"voter"`
	// Reachable says that the leader has just heard from the member.
	Reachable bool `json:"reachable"`
	// Lag is how many of the leader's events the member lacked when last heard,
	// or -1 if that is not known.
	Lag int64 `json:"lag"`
	// Problem is what the member reports, such as a disk that fails.
	Problem string `json:"problem,omitempty"`
}

// A ClusterLease says where one processor runs.
type ClusterLease struct {
	Name string `json:"name"`
	// Node and Instance are empty while nobody holds the lease.
	Node     string `json:"node"`
	Instance string `json:"instance"`
	Token    int64  `json:"token"`
}
