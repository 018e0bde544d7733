export default class ForecaddiePlugin {}
