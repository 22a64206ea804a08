#include "cli/dashboard/static_pages.hpp"

#include "cli/dashboard/web/app.hpp"
#include "cli/dashboard/web/dom.hpp"
#include "cli/dashboard/web/format.hpp"
#include "cli/dashboard/web/moves.hpp"
#include "cli/dashboard/web/page.hpp"
#include "cli/dashboard/web/polling.hpp"
#include "cli/dashboard/web/problems.hpp"
#include "cli/dashboard/web/search.hpp"
#include "cli/dashboard/web/shards.hpp"
#include "cli/dashboard/web/status.hpp"
#include "cli/dashboard/web/style.hpp"
#include "cli/dashboard/web/tables.hpp"
#include "cli/dashboard/web/tenant.hpp"

namespace pgreshard {
namespace {

WebPage create_static_page(const std::string& type, std::string_view text) {
  return {type + "; charset=utf-8", [text](const std::string&) { return std::string(text); }};
}

WebPage create_script_page(std::string_view text) {
  return create_static_page("text/javascript", text);
}

}  // namespace

WebPages create_static_pages() {
  return {{"/", create_static_page("text/html", web::page)},
          {"/style.css", create_static_page("text/css", web::style)},
          {"/app.js", create_script_page(web::app)},
          {"/dom.js", create_script_page(web::dom)},
          {"/format.js", create_script_page(web::format)},
          {"/moves.js", create_script_page(web::moves)},
          {"/polling.js", create_script_page(web::polling)},
          {"/problems.js", create_script_page(web::problems)},
          {"/search.js", create_script_page(web::search)},
          {"/shards.js", create_script_page(web::shards)},
          {"/status.js", create_script_page(web::status)},
          {"/tables.js", create_script_page(web::tables)},
          {"/tenant.js", create_script_page(web::tenant)}};
}

}  // namespace pgreshard
