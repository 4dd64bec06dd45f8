//! The socket that the endpoints are served on.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener},
};

use socket2::{Domain, Socket, Type};

const BACKLOG: i32 = 128;

/// `[::]` means every address of both families, or of IPv4 alone on a host that has no IPv6.
pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip() != Ipv6Addr::UNSPECIFIED {
        return TcpListener::bind(address);
    }
    match bind_both_families(address) {
        // Kernels and sandboxes refuse IPv6 with various errors. A port that is taken is not one of them.
        Err(error) if error.kind() != ErrorKind::AddrInUse => {
            let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port()))?;
            tracing::info!(%error, "listening on IPv4 alone");
            Ok(listener)
        }
        result => result,
    }
}

fn bind_both_families(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
    // The default is the host's net.ipv6.bindv6only.
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
