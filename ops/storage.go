package ops

// Storage is the disk space that one copy of the log takes.
type Storage struct {
	// FileBytes is the size of the SQLite file.
	FileBytes int64 `json:"fileBytes"`
	// WALBytes is the size of its write-ahead log. If that keeps growing, another
	// program holds a read of the file open.
	WALBytes int64 `json:"walBytes"`
}
