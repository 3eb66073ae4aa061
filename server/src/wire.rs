//! What a TCP connection has put on the wire, as the kernel counts it. Both programs read this.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use framesift_proto::ByteCount;
use tokio::net::TcpStream;

/// Ethernet 14, IP 20 or 40, and TCP 32 with timestamps.
pub const IPV4_PACKET_HEADER: u64 = 66;
pub const IPV6_PACKET_HEADER: u64 = 86;
/// The SYN and its answer each carry 8 more bytes of options.
const HANDSHAKE_OPTIONS: u64 = 16;

/// A second handle on a connection, through which its counters outlive the stream.
#[derive(Debug)]
pub struct Counters {
    socket: OwnedFd,
    packet_header: u64,
}

/// At one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Both directions, with packet headers and this end's retransmissions.
    pub total: ByteCount,
    /// What this end sent more than once. The other end cannot see that, yet pays for it.
    pub resent: ByteCount,
}

impl Counters {
    pub fn of(stream: &TcpStream) -> io::Result<Self> {
        let is_ipv4 = stream.local_addr()?.ip().to_canonical().is_ipv4();
        let packet_header = if is_ipv4 { IPV4_PACKET_HEADER } else { IPV6_PACKET_HEADER };
        Ok(Self { socket: stream.as_fd().try_clone_to_owned()?, packet_header })
    }

    pub fn read(&self) -> io::Result<Counts> {
        let info = self.tcp_info()?;
        let packets = u64::from(info.tcpi_segs_out) + u64::from(info.tcpi_segs_in);
        let payload = info.tcpi_bytes_sent + u64::from(info.tcpi_notsent_bytes) + info.tcpi_bytes_received;
        Ok(Counts {
            total: ByteCount(payload + packets * self.packet_header + HANDSHAKE_OPTIONS),
            resent: ByteCount(
                info.tcpi_bytes_retrans + u64::from(info.tcpi_total_retrans) * self.packet_header,
            ),
        })
    }

    fn tcp_info(&self) -> io::Result<libc::tcp_info> {
        // SAFETY: `tcp_info` is plain integers, for which zero is valid.
        let mut info: libc::tcp_info = unsafe { std::mem::zeroed() };
        let mut length = size_of_val(&info) as libc::socklen_t;
        // SAFETY: the descriptor is open, and the kernel writes at most `length` bytes to `info`.
        let status = unsafe {
            libc::getsockopt(
                self.socket.as_raw_fd(),
                libc::IPPROTO_TCP,
                libc::TCP_INFO,
                (&raw mut info).cast(),
                &mut length,
            )
        };
        if status != 0 {
            return Err(io::Error::last_os_error());
        }
        if (length as usize) <= std::mem::offset_of!(libc::tcp_info, tcpi_bytes_retrans) {
            return Err(io::Error::other("counting bytes needs Linux 4.19 or later"));
        }
        Ok(info)
    }
}

impl AsFd for Counters {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
