//! Made-up logs in each device's form.

use rangefuse_io::DeviceFormat::{self, *};

/// A format, and its record for one cycle of three ranges in centimetres.
pub type Form = (DeviceFormat, fn(u32, [u32; 3]) -> Vec<u8>);

pub const FORMS: [Form; 15] = [
    (Haoru, |n, cm| {
        let ([a, b, c], [x, y, z]) = (cm.map(|cm| cm * 10), cm.map(metres));
        let head =
            format!("mc 00 {a:08x} {b:08x} {c:08x} ffffffff {n:04x} {:02x} {:08x} t0:0 1f40", n % 256, 5000 + n * 112);
        format!("{head}\r\n$NKT0,{x},{y},{z},null,LO=[no solution]\r\n").into()
    }),
    (Haoru, |n, cm| {
        let [a, b, c] = cm.map(metres);
        format!("mi,{:.3},{a},{b},{c},NULL,0.12,-0.05,9.79,0.001,-0.002,0.0005,T3\r\n", f64::from(n + 50) * 0.112)
            .into()
    }),
    (Trek1000, |n, cm| {
        let [a, b, c] = cm.map(|cm| cm * 10);
        let body = format!("07 {a:08x} {b:08x} {c:08x} 00001388 {n:04x} {:02x}", n % 256);
        format!("mc {body} {:08x} t0:0\r\nmr {body} 40424042 t0:0\r\n", n * 100).into()
    }),
    (Dwm1001, |_, cm| {
        let [a, b, c] = cm.map(metres);
        let anchors = format!("AN0,1A2B,0.00,0.00,2.50,{a},AN1,2B3C,6.00,0.00,2.50,{b},AN2,0C4D,0.00,5.00,2.50,{c}");
        format!("DIST,3,{anchors},POS,1.95,1.85,0.98,50\r\n").into()
    }),
    (Dwm1001, |_, cm| {
        let [a, b, c] = cm.map(metres);
        format!("1A2B[0.00,0.00,2.50]={a} 2B3C[6.00,0.00,2.50]={b} 0C4D[0.00,5.00,2.50]={c} le_us=2900 est[1.95,1.85,0.98,50]\r\n").into()
    }),
    (Dwm3001, |n, cm| {
        let results =
            (1..).zip(cm).map(|(id, cm)| format!(r#"{{"Addr":"0x000{id}","Status":"Ok","D_cm":{cm},"LFoM":0}},"#));
        format!(
            "{{\"Block\":{n}, \"results\":[{}{{\"Addr\":\"0x0009\",\"Status\":\"Err\"}}]}}\r\n",
            results.collect::<String>()
        )
        .into()
    }),
    (Dwm3001, |n, cm| {
        let parts = (1..).zip(cm).map(|(id, cm)| {
            format!("\r\n\r [mac_address=0x000{id}, status=\"SUCCESS\", distance[cm]={cm}, RSSI[dBm]=-71.5];")
        });
        let head =
            format!("SESSION_INFO_NTF: {{session_handle=1, sequence_number={n}, block_index={n}, n_measurements=4");
        format!("{head}{}\r\n\r [mac_address=0x0009, status=\"RX_TIMEOUT\"]}}\r\n", parts.collect::<String>()).into()
    }),
    (Nooploop, |n, cm| {
        let mut frame = vec![0; 127];
        frame[..4].copy_from_slice(&[0x55, 1, 7, 2]);
        for (slot, cm) in cm.iter().enumerate() {
            frame[22 + 3 * slot..][..3].copy_from_slice(&(cm * 10).to_le_bytes()[..3]);
        }
        frame[112..116].copy_from_slice(&(1000 + n * 20).to_le_bytes());
        with_sum(frame)
    }),
    (Nooploop, |n, cm| node_frame(4, (6, 118, 13), n, cm)),
    (Nooploop, |n, cm| node_frame(5, (10, 20, 7), n, cm)),
    (MaUwb, |n, [a, b, c]| {
        let powers = "rssi:(-78.10,-80.25,-83.00,0.00,0.00,0.00,0.00,0.00)";
        format!("AT+RANGE=tid:0,mask:0F,seq:{},range:({a},{b},{c},0,0,0,0,0),{powers}\r\n", n % 256).into()
    }),
    (MaUwb, |n, [a, b, c]| {
        format!("AT+RANGE=tid:2,mask:07,seq:{n},range:({a},{b},{c},9,0,0,0,0),ancid:(8,17,3,-1,-1,-1,-1,-1)\r\n").into()
    }),
    (Makerfabs, |_, cm| {
        let [a, b, c] = cm.map(metres);
        format!(r#"{{"links":[{{"A":"1A81","R":"{a}"}},{{"A":"1A82","R":"{b}"}},{{"A":"83","R":"{c}"}}]}}"#).into()
    }),
    (Makerfabs, |_, cm| {
        let lines =
            (1..).zip(cm).map(|(id, cm)| format!("from: 1A8{id}\t Range: {} m\t RX power: -80.51 dBm\r\n", metres(cm)));
        lines.collect::<String>().into()
    }),
    (JsonLines, |n, cm| {
        let lines = (1..)
            .zip(cm)
            .map(|(id, cm)| format!("{{\"t\":{n}.5,\"tag\":\"a\",\"anchor\":\"A{id}\",\"range\":{}}}\n", metres(cm)));
        lines.collect::<String>().into()
    }),
];

fn metres(centimetres: u32) -> String {
    format!("{}.{:02}", centimetres / 100, centimetres % 100)
}

pub fn with_sum(mut frame: Vec<u8>) -> Vec<u8> {
    frame.push(frame.iter().fold(0, |sum, byte| byte.wrapping_add(sum)));
    frame
}

fn node_frame(kind: u8, (time_at, count_at, node_bytes): (usize, usize, usize), n: u32, cm: [u32; 3]) -> Vec<u8> {
    let mut frame = vec![0; count_at + 1 + 3 * node_bytes];
    let length = frame.len() as u8 + 1;
    frame[..6].copy_from_slice(&[0x55, kind, length, 0, 2, 7]);
    frame[time_at..][..4].copy_from_slice(&(1000 + n * 20).to_le_bytes());
    frame[count_at] = 3;
    for (id, (node, cm)) in (0..).zip(frame[count_at + 1..].chunks_mut(node_bytes).zip(cm)) {
        let [low, middle, high, _] = (cm * 10).to_le_bytes();
        node[..7].copy_from_slice(&[1, id, low, middle, high, 164, 160]);
    }
    with_sum(frame)
}

/// No two ranges of a log are alike, so each tells which record it came from.
pub fn centimetres_of(cycle: u32) -> [u32; 3] {
    [0, 1, 2].map(|slot| 101 + 3 * cycle + slot)
}

pub fn records(form: Form, cycles: u32) -> Vec<Vec<u8>> {
    (0..cycles).map(|cycle| form.1(cycle, centimetres_of(cycle))).collect()
}
