// A Unix socket with an abstract name, which leaves no file behind if its process is killed.
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <tenure/internal/fail.hpp>
#include <tenure/internal/restrictions.hpp>

#include "channel.hpp"

namespace tenure::detail::channel {
namespace {

using host::Descriptor;

void require_call(bool has_succeeded) {
  if (!has_succeeded) fail<Error>("share memory", std::generic_category().message(errno));
}

Descriptor make_socket() {
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  require_call(static_cast<bool>(socket));
  return socket;
}

/// Returns `call(socket, address, length)`, for `bind` or `connect`.
auto with_address(const auto& call, const Descriptor& socket, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t length = 1 + name.copy(&address.sun_path[1], sizeof(address.sun_path) - 1);
  return TEMP_FAILURE_RETRY(call(socket.number(), reinterpret_cast<const sockaddr*>(&address),
                                 static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)));
}

/// The process at the other end, if it is this user's.
std::optional<pid_t> trusted_peer(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  require_call(::getsockopt(socket.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0);
  return peer.uid == ::geteuid() ? std::optional(peer.pid) : std::nullopt;
}

bool is_readable(const Descriptor& socket, int milliseconds) {
  pollfd waiting{socket.number(), POLLIN, 0};
  return TEMP_FAILURE_RETRY(::poll(&waiting, 1, milliseconds)) != 0;
}

/// A message's header, with room for a descriptor.
struct Envelope {
  explicit Envelope(std::string& text) : part{text.data(), text.size()} {
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec part;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

bool send(const Descriptor& socket, Answer message) {
  Envelope envelope(message.text);
  if (const int number = message.descriptor.number(); message.descriptor) {
    cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
    rights->cmsg_len = CMSG_LEN(sizeof(number));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &number, sizeof(number));
  } else {
    envelope.header.msg_controllen = 0;
  }
  return TEMP_FAILURE_RETRY(::sendmsg(socket.number(), &envelope.header, MSG_NOSIGNAL)) > 0;
}

std::optional<Answer> receive(const Descriptor& socket) {
  Answer message{std::string(kMostBytes, '\0'), Descriptor()};
  Envelope envelope(message.text);
  const ssize_t size =
      TEMP_FAILURE_RETRY(::recvmsg(socket.number(), &envelope.header, MSG_CMSG_CLOEXEC));
  if (size <= 0) return std::nullopt;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
      rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    int number = -1;
    std::memcpy(&number, CMSG_DATA(rights), sizeof(number));
    message.descriptor = Descriptor(number);
  }
  message.text.resize(static_cast<std::size_t>(size));
  return message;
}

class Server {
 public:
  Server(const std::string& name, Answerer answer) : answer_(std::move(answer)) {
    require_call(stop_ && with_address(::bind, listener_, name) == 0 &&
                 ::listen(listener_.number(), SOMAXCONN) == 0);
    thread_ = std::make_unique<std::thread>([this] { run(); });
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    if (host::process_id() != process_) {  // A forked child lacks the thread, and shares `stop_`.
      std::ignore = thread_.release();
      return;
    }
    ::eventfd_write(stop_.number(), 1);
    thread_->join();
  }

 private:
  void run() const {
    for (std::array waiting{pollfd{stop_.number(), POLLIN, 0},
                            pollfd{listener_.number(), POLLIN, 0}};
         ;) {
      if (::poll(waiting.data(), waiting.size(), -1) <= 0) continue;
      if (waiting[0].revents != 0) return;
      // With no descriptor or memory to spare, a pause keeps this from spinning.
      if (!ignoring_errors([this] { answer_one(); })) is_readable(stop_, 100);
    }
  }

  void answer_one() const {
    constexpr int kPatienceMilliseconds = 10'000;
    const Descriptor client(::accept4(listener_.number(), nullptr, nullptr, SOCK_CLOEXEC));
    require_call(static_cast<bool>(client));
    if (!trusted_peer(client) || !is_readable(client, kPatienceMilliseconds)) return;
    if (const auto question = receive(client)) send(client, answer_(question->text));
  }

  Answerer answer_;
  Descriptor listener_ = make_socket();
  Descriptor stop_{::eventfd(0, EFD_CLOEXEC)};
  long process_ = host::process_id();
  std::unique_ptr<std::thread> thread_;
};

}  // namespace

std::shared_ptr<void> serve(const std::string& name, const Answerer& answer) {
  return make_deferring<Server>(name, answer);
}

std::optional<Answer> ask(const std::string& name, const std::string& question) {
  const Descriptor socket = make_socket();
  if (with_address(::connect, socket, name) != 0) return std::nullopt;
  const std::optional<pid_t> server = trusted_peer(socket);
  if (!server || !send(socket, {question, Descriptor()})) return std::nullopt;
  // A child that the server has forked keeps its socket open, and never answers.
  while (!is_readable(socket, 100)) {
    if (*server > 0 && ::kill(*server, 0) != 0) return std::nullopt;
  }
  return receive(socket);
}

}  // namespace tenure::detail::channel
