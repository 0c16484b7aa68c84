// Builds the tree over ./entries, and holds ./note and the proofs for each size in the arguments to it.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func read(name string) string { return string(must(os.ReadFile(name))) }

func hashes(lines []string) (parsed []tlog.Hash) {
	for _, line := range lines {
		parsed = append(parsed, must(tlog.ParseHash(line)))
	}
	return parsed
}

func main() {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (found []tlog.Hash, err error) {
		for _, index := range indexes {
			found = append(found, stored[index])
		}
		return found, nil
	})
	entries := bytes.Split([]byte(read("entries")), []byte("\n"))
	for index, entry := range entries {
		stored = append(stored, must(tlog.StoredHashes(int64(index), entry, reader))...)
	}
	size := int64(len(entries))
	root := must(tlog.TreeHash(size, reader))

	verifier := must(note.NewVerifier(strings.TrimSpace(read("key"))))
	opened := must(note.Open([]byte(read("note")), note.VerifierList(verifier)))
	if opened.Text != fmt.Sprintf("%s\n%d\n%s\n", verifier.Name(), size, root) {
		log.Fatal("the checkpoint is of another tree")
	}
	for _, argument := range os.Args[1:] {
		old := must(strconv.ParseInt(argument, 10, 64))
		head, signed, _ := strings.Cut(read("inclusion-"+argument), "\n\n")
		lines := strings.Split(head, "\n")
		if lines[0] != "c2sp.org/tlog-proof@v1" || lines[1] != fmt.Sprint("index ", old-1) || signed != read("note") {
			log.Fatal("a proof is not in the tlog-proof format")
		}
		must(0, tlog.CheckRecord(hashes(lines[2:]), size, root, old-1, tlog.RecordHash(entries[old-1])))
		proof := hashes(strings.Fields(read("consistency-" + argument)))
		must(0, tlog.CheckTree(proof, size, root, old, must(tlog.TreeHash(old, reader))))
	}
	fmt.Println(len(os.Args)-1, "sizes hold")
}
