package envelope

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// A DirStore's files are made of blocks: 28 bytes, then their CRC-32. A block
// never straddles a disk sector, so a crash leaves it whole, cut short or all
// zeros. Numbers are big-endian.
//
//	header: logMagic (20), clock (8)
//	record: network (2), node (4), nonce (8), time (8), age (2), index (4)
//	mark:   clock (8), length (8), zeros (12)
//
// The log is a header, then a record for each accepted claim. It has dropped no
// record dated within MaxSkew before the header's clock, or later. A record's age
// is its verifier's clock less its time, or -32768 if that is less. Its index is
// the block's number, so a block that is lost or moved shows.
//
// The lock file holds the mark: the log's clock, and a length that has been
// synced. So a log that was cut, or replaced by an older copy, shows too.
type block [blockSize]byte

const (
	blockSize = 32
	logMagic  = "grantwire nonces v1\n"
)

var bigEndian = binary.BigEndian

func (b *block) checksum() uint32 { return crc32.ChecksumIEEE(b[:28]) }
func (b *block) valid() bool      { return bigEndian.Uint32(b[28:]) == b.checksum() }

func (b *block) withChecksum() []byte {
	bigEndian.PutUint32(b[28:], b.checksum())
	return b[:]
}

//nolint:gosec // the same 64 bits
func (b *block) time(at int) UnixTime { return UnixTime(bigEndian.Uint64(b[at:])) }

//nolint:gosec // the same 64 bits
func (b *block) putTime(at int, t UnixTime) { bigEndian.PutUint64(b[at:], uint64(t)) }

func headerBlock(clock UnixTime) []byte {
	var b block
	b.putTime(copy(b[:], logMagic), clock)
	return b.withChecksum()
}

func (b *block) headerClock() UnixTime { return b.time(len(logMagic)) }

func markBlock(clock UnixTime, length int64) []byte {
	var b block
	b.putTime(0, clock)
	b.putTime(8, UnixTime(length))
	return b.withChecksum()
}

func (b *block) mark() (clock UnixTime, length int64) { return b.time(0), int64(b.time(8)) }

func blockIndex(offset int64) uint32 { return uint32(offset / blockSize) } //nolint:gosec // may wrap

// putRecord makes b the record of c, at an offset in the log.
func (b *block) putRecord(c Claim, offset int64) []byte {
	bigEndian.PutUint16(b[0:], c.Address.network)
	bigEndian.PutUint32(b[2:], c.Address.node)
	copy(b[6:], c.Nonce[:])
	b.putTime(14, c.Time)
	bigEndian.PutUint16(b[22:], uint16(max(c.Now-c.Time, math.MinInt16))) //nolint:gosec // two's complement
	bigEndian.PutUint32(b[24:], blockIndex(offset))
	return b.withChecksum()
}

func (b *block) record(offset int64) (c Claim, ok bool) {
	c.Address, c.Nonce, c.Time = NewAddress(bigEndian.Uint16(b[0:]), bigEndian.Uint32(b[2:])), Nonce(b[6:]), b.time(14)
	c.Now = c.Time + UnixTime(int16(bigEndian.Uint16(b[22:]))) //nolint:gosec // two's complement
	return c, b.valid() && bigEndian.Uint32(b[24:]) == blockIndex(offset)
}
