//! The web map, the WebSocket of estimates, and the endpoints for health and metrics.

mod board;
mod checks;
mod floor_plan;
mod guard;
mod links;
mod metrics;
mod routes;
mod sockets;

use std::{net::ToSocketAddrs, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    time::{sleep, timeout},
};

pub(crate) use self::board::Board;
pub use self::floor_plan::FloorPlan;
use self::{guard::Guard, sockets::Sockets};
use crate::{
    Error,
    address::Address,
    input::bind,
    job::Job,
    limits::{MAX_WEB_CLIENTS, RETRY, STALL},
    output::Fixes,
    service::Wiring,
    status::{Part, Status},
};

/// A plain connection ends after this long, so that a client that never reads cannot keep its seat.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(60);

/// What the handlers share.
struct Web {
    board: Arc<Board>,
    status: Arc<Status>,
    floor_plan: Option<FloorPlan>,
    sockets: Sockets,
}

pub(crate) fn open(address: &Address, queue: Arc<Fixes>, wiring: &Wiring) -> Result<Job, Error> {
    let options = &wiring.options.web;
    let sockets = address.socket(None)?.to_socket_addrs().map_err(|cause| address.error(cause))?;
    let sockets: Vec<_> = sockets.collect();
    let is_loopback = sockets.iter().all(|socket| socket.ip().is_loopback());
    let guard = Guard::new(options, &address.host, is_loopback).map_err(|cause| address.error(cause))?;
    let (listener, local) = bind(address, &sockets[..])?;
    let part = queue.part.clone();
    part.say(format_args!(
        "the map is at http://{local}/{}",
        if options.token.is_some() { "?token=TOKEN" } else { "" }
    ));
    let (sockets, feed) = Sockets::new(part.clone());
    let (board, status, floor_plan) = (wiring.board.clone(), wiring.status.clone(), options.floor_plan.clone());
    let web = Arc::new(Web { board, status, floor_plan, sockets });
    Ok(Job::task(async move {
        tokio::spawn(accept(listener, routes::router(web.clone(), guard), part));
        feed.run(&queue, &web.board, &web.sockets).await;
    }))
}

async fn accept(listener: TcpListener, router: Router, part: Arc<Part>) {
    let seats = Arc::new(Semaphore::new(MAX_WEB_CLIENTS));
    loop {
        let Ok((stream, _)) = listener.accept().await.inspect_err(|cause| part.say(cause)) else {
            sleep(RETRY).await;
            continue;
        };
        let Ok(seat) = seats.clone().try_acquire_owned() else {
            part.count_dropped("clients beyond the limit", 1);
            continue;
        };
        drop(stream.set_nodelay(true));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(STALL)
            .max_buf_size(64 * 1024)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()))
            .with_upgrades();
        tokio::spawn(async move { drop((timeout(CONNECTION_LIFETIME, connection).await, seat)) });
    }
}
