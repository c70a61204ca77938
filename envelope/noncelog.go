package envelope

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"github.com/grantwire/grantwire/internal/osfile"
)

// A nonceLog is a DirStore's file: a header, then a record for each accepted
// claim. Each is one block of 32 bytes, which never straddles a disk sector, so
// a crash leaves it whole, cut short or all zeros. Numbers are big-endian.
//
//	header: logMagic, clock (8), CRC-32 (4)
//	record: network (2), node (4), nonce (8), time (8), age (2), place (4), CRC-32 (4)
//
// The age is the store's clock less the time, so the clock outlives a restart.
// The place is the block's number, so a block that is lost or moved shows.
// Every method needs the directory's lock.
type nonceLog struct {
	path    string
	started UnixTime // the header's clock, which is later after each rewrite
	end     int64    // how far this process has read
}

const (
	logMagic  = "grantwire nonces v1\n"
	blockSize = 32
)

type (
	logHeader struct {
		Magic [len(logMagic)]byte
		Clock UnixTime
	}
	logRecord struct {
		Network uint16
		Node    uint32
		Nonce   Nonce
		Time    UnixTime
		Age     int16
		Place   uint32
	}
)

var errDamaged = errors.New("the nonces file is damaged or gone; stop its verifiers, wait ten minutes, then delete the directory")

func place(offset int64) uint32 { return uint32(offset / blockSize) } //nolint:gosec // may wrap

func appendBlock[T logHeader | logRecord](b []byte, block T) []byte {
	b, _ = binary.Append(b, binary.BigEndian, &block) // fails only for a type of no fixed size
	return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b[len(b)-blockSize+crc32.Size:]))
}

func decodeBlock[T logHeader | logRecord](b [blockSize]byte) (block T, ok bool) {
	_, err := binary.Decode(b[:], binary.BigEndian, &block)
	return block, err == nil && bytes.Equal(appendBlock(nil, block), b[:])
}

// scan visits the records from l.end on, or all of them if the file has been
// rewritten since, and leaves l.end after the last.
func (l *nonceLog) scan(visit func(logRecord)) error {
	f, err := os.Open(l.path)
	if errors.Is(err, os.ErrNotExist) {
		return errDamaged
	}
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	var b [blockSize]byte
	if _, err := io.ReadFull(f, b[:]); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if !bytes.HasPrefix(b[:], []byte(logMagic)) {
		return errors.New("the nonces file is from a newer release, or is some other file")
	}
	header, ok := decodeBlock[logHeader](b)
	if ok && (header.Clock != l.started || l.end == 0) {
		l.started, l.end = header.Clock, blockSize
	}
	if !ok || info.Size() < l.end {
		return errDamaged
	}
	r := bufio.NewReader(io.NewSectionReader(f, l.end, info.Size()-l.end))
	// What a crash left unfinished was never accepted. The next append covers it.
	for ; info.Size()-l.end >= blockSize; l.end += blockSize {
		if _, err := io.ReadFull(r, b[:]); err != nil {
			return err
		}
		if info.Size()-l.end == blockSize && b == [blockSize]byte{} {
			break
		}
		record, ok := decodeBlock[logRecord](b)
		if !ok || record.Place != place(l.end) {
			return errDamaged
		}
		visit(record)
	}
	return nil
}

// catchUp tells the ledger what other processes have accepted.
func (l *nonceLog) catchUp(into *ledger) error {
	err := l.scan(func(r logRecord) {
		into.restore(Claim{Address: NewAddress(r.Network, r.Node), Nonce: r.Nonce, Time: r.Time, Now: r.Time + UnixTime(r.Age)})
	})
	into.advance(l.started)
	return err
}

func (l *nonceLog) append(c Claim) error {
	f, err := os.OpenFile(l.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	age := int16(c.Now - c.Time) //nolint:gosec // the ledger has found it within MaxSkew
	_, err = f.WriteAt(appendBlock(nil, logRecord{c.Address.network, c.Address.node, c.Nonce, c.Time, age, place(l.end)}), l.end)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	l.end += blockSize
	return nil
}

// rewrite replaces the file with one that has only the records still needed.
// The new header keeps the clock that made the others stale.
func (l *nonceLog) rewrite(now UnixTime) error {
	data := appendBlock(nil, logHeader{[len(logMagic)]byte([]byte(logMagic)), now})
	if l.end != 0 {
		whole := nonceLog{path: l.path}
		err := whole.scan(func(r logRecord) {
			if now.Sub(r.Time) <= MaxSkew {
				r.Place = place(int64(len(data)))
				data = appendBlock(data, r)
			}
		})
		if err != nil {
			return err
		}
	}
	f, err := os.OpenFile(l.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), l.path); err != nil {
		return err
	}
	l.started, l.end = now, int64(len(data))
	return osfile.SyncDir(filepath.Dir(l.path))
}
