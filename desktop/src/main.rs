//! A window on the app's page. `kule app` starts it, and gives it the address on stdin, where no other user can read that.

use std::error::Error;
use std::io::{self, IsTerminal};

use tao::dpi::LogicalSize;
use tao::event::{Event, WindowEvent};
use tao::event_loop::{ControlFlow, EventLoopBuilder};
use tao::window::{Window, WindowBuilder};
use wry::{NewWindowResponse, WebView, WebViewBuilder};

fn main() -> Result<(), Box<dyn Error>> {
    let url =
        if io::stdin().is_terminal() { String::new() } else { io::read_to_string(io::stdin())? };
    let page = url.split_once('#').filter(|(page, _)| page.starts_with("http://127.0.0.1:"));
    let page = page.ok_or("open this window with `kule app`")?.0.to_owned();

    let events = EventLoopBuilder::<String>::with_user_event().build();
    let window = WindowBuilder::new()
        .with_title("Kule")
        .with_inner_size(LogicalSize::new(1280, 820))
        .build(&events)?;
    let titles = events.create_proxy();
    let view = WebViewBuilder::new()
        .with_incognito(true)
        .with_navigation_handler(move |target| target.starts_with(&page) || open_outside(&target))
        .with_new_window_req_handler(|target, _| {
            open_outside(&target);
            NewWindowResponse::Deny
        })
        .with_document_title_changed_handler(move |title| drop(titles.send_event(title)));
    let view = attach(view, &window)?;
    view.load_url(url.trim())?;
    events.run(move |event, _, flow| {
        *flow = ControlFlow::Wait;
        match event {
            Event::UserEvent(title) => window.set_title(&title),
            Event::WindowEvent { event: WindowEvent::CloseRequested, .. } => {
                *flow = ControlFlow::Exit
            }
            _ => {}
        }
    })
}

/// A link goes to the user's browser. Returns false, since this window never follows one.
fn open_outside(target: &str) -> bool {
    let _ = ["http://", "https://"]
        .iter()
        .any(|scheme| target.starts_with(scheme))
        .then(|| open::that_detached(target));
    false
}

#[cfg(target_os = "linux")]
fn attach(view: WebViewBuilder<'_>, window: &Window) -> Result<WebView, Box<dyn Error>> {
    use gtk::prelude::GtkWindowExt;
    use tao::platform::unix::WindowExtUnix;
    use webkit2gtk::{NetworkProxyMode, WebViewExt, WebsiteDataManagerExt};
    use wry::{WebViewBuilderExtUnix, WebViewExtUnix};

    window.gtk_window().set_icon_name(Some("kule"));
    let view =
        view.build_gtk(window.default_vbox().ok_or("the window has no place for the page")?)?;
    // WebKit would send even this page's requests, with their token, to the user's proxy.
    let network = view.webview().website_data_manager().ok_or("WebKit has no network settings")?;
    network.set_network_proxy_settings(NetworkProxyMode::NoProxy, None);
    Ok(view)
}

#[cfg(not(target_os = "linux"))]
fn attach(view: WebViewBuilder<'_>, window: &Window) -> Result<WebView, Box<dyn Error>> {
    Ok(view.build(window)?)
}
